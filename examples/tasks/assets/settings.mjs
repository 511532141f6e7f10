/** @type {{ settings(): Promise<Record<string, string>>, save(values: object): Promise<void> }} */
const paddock = Reflect.get(window, "paddock");
const form = document.forms[0];

form.order.value = (await paddock.settings()).order;
form.addEventListener("change", async () => {
  form.status.value = await paddock.save({ order: form.order.value }).then(() => "Saved.", (error) => error.message);
});
