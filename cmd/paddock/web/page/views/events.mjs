// What a plugin reacts to, and the deliveries that failed.
import { h } from "../dom.mjs";
import { empty } from "../parts.mjs";

export const events = () => ({
  draw: () => h("div.card", {}, empty("It reacts to no events", "A plugin subscribes with `[[on]]` in its manifest.")),
});
