// Paddock gives each of a plugin's pages the object `paddock`, and no other way out.
/** @type {{ call(tool: string, input?: object): Promise<{ isError?: boolean, content: { text: string }[], structuredContent: any }> }} */
const paddock = Reflect.get(window, "paddock");
const [list, status] = ["tasks", "status"].map((id) => /** @type {HTMLElement} */ (document.getElementById(id)));
const form = document.forms[0];

/** @param {string} tool */
async function call(tool, input = {}) {
  const result = await paddock.call(tool, input);
  if (result.isError) throw new Error(result.content[0].text);
  return result.structuredContent;
}

/** @param {{ id: number, title: string, done: boolean }} task */
function line({ id, title, done }) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", checked: done });
  box.addEventListener("change", () => call("finish", { id, done: box.checked }));
  const label = document.createElement("label");
  label.append(box, title); // an agent wrote the title, so it goes in as text
  return label;
}

async function show() {
  const { tasks } = await call("list");
  list.replaceChildren(...tasks.map(line));
  status.textContent = tasks.length > 0 ? "" : "There is nothing to do.";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await call("add", { title: new FormData(form).get("task") });
  form.reset();
  await show();
});
addEventListener("unhandledrejection", ({ reason }) => (status.textContent = reason.message));
show();
