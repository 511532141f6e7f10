// Approval: what a plugin is and asks for, and then what it offers. No grant is saved before the last step.
/** @import { Build, Proposal, Review, Trial } from "../types.mjs" */
/** @import { Said, Values } from "../view.mjs" */
import { get, pathOf, post } from "../api.mjs";
import { reach } from "../changes.mjs";
import { h } from "../dom.mjs";
import { controlsIn, fill } from "../drafts.mjs";
import { words } from "../format.mjs";
import { capability, definition, finding, troubles } from "../offers.mjs";
import { card, empty, facts, field, heading, linkButton, notice, row } from "../parts.mjs";
import { button, form, go, redraw, reload, submit } from "../view.mjs";
import { evidence } from "./evidence.mjs";
import { settingsForm } from "./settings.mjs";

/** @param {string} name */
export function approval(name) {
  const path = pathOf(name);
  /** @type {Trial | undefined} */
  let trial;
  /** What it was refused as it failed to start, to ask about too. @type {Proposal[]} */
  let needs = [];
  /** The secrets that a trial has bound. That is saved at once, so it is not asked again. @type {Set<string | undefined>} */
  const bound = new Set();
  const later = () => linkButton("Not now", path);

  /** @param {Review} review */
  function asking(review) {
    const asked = review.questions ?? [];
    const proposed = [...new Map([...(review.proposals ?? []), ...needs].map((question) => [fieldOf(question), question])).values()]
      .filter(({ secret }) => !bound.has(secret));
    /** @param {Values} values */
    async function start(values) {
      /** @type {Proposal[]} */
      const accepted = [...asked, ...proposed].filter((question) => values(fieldOf(question)) === "grant");
      const granted = accepted.map((question) => question.capability).filter(Boolean);
      const bindings = accepted.filter(({ secret }) => secret).map(({ secret, host }) => [secret, host]);
      const hosts = words(values("hosts")).map((host) => `net:${host}`);
      const tried = await post(`${path}/try`, { step: review.step, grant: [...granted, ...hosts], bind: Object.fromEntries(bindings) });
      [trial, review.step] = [tried, tried.step];
      needs = [...needs, ...(tried.proposals ?? [])];
      for (const [secret] of bindings) bound.add(secret);
      scrollTo(0, 0);
      return bindings.map(([secret, host]) => `Bound ${secret} to ${host}.`).join("\n");
    }
    return form("stack.keeps", start,
      h("section.card", { key: "questions" },
        h("header", {}, h("div.grow", {}, h("h2", {}, review.approved ? "What it newly asks for" : "What it asks for"), h("p", {}, "A refusal switches off only what needs it.")),
          asked.length > 1 && h("button", { type: "button", onclick: grantAll }, "Grant all")),
        asked.map((question) => questionRow(name, question)),
        asked.length === 0 && row({}, h("span.muted", {}, review.approved ? "Nothing new." : "Nothing.")),
        review.ask_hosts && h("footer", {}, field("Which hosts may it reach?", h("input", { name: "hosts", placeholder: "api.example.com, *.example.org" }),
          "Its package does not say. With none, it has no network."))),
      proposed.length > 0 && card("What it seems to need", "It does not ask for these. Paddock has guessed them.", proposed.map((question) => questionRow(name, question))),
      review.logins && notice("info", `It may need a copy of your login in ${review.logins.join(" and ")}. Only \`paddock approve ${name} --details\`, at a terminal, can give it that.`),
      h("div.line.end", {}, h("small.grow", {}, "Next it starts once in the sandbox, to list its tools."), later(), submit("Continue")));
  }

  /** @param {Trial} tried */
  function offering({ step, failure, offers = [], off = [], proposals }) {
    const back = h("button", { onclick: () => ((trial = undefined), redraw()) }, proposals ? "Back, to grant what it was refused" : "Back");
    const refused = failure && offers.some((offer) => offer.refusals);
    const alarmed = offers.some((offer) => offer.findings?.some((found) => found.level === "alarm"));
    async function accept() {
      await post(`${path}/approve`, { step });
      go(path);
      return `Approved ${name}.`;
    }
    return h("div.stack", { key: "offers" },
      offers.map((offer) => [
        ...troubles(offer),
        offer.findings && card(offers.length > 1 ? `What the scan found in ${offer.child}` : "What the scan found", "", offer.findings.map(finding)),
        !offer.error && card(offers.length > 1 ? `What ${offer.child} offers` : "What it offers", "Your agents will read these words.",
          offer.changes?.map(definition) ?? row({}, h("span.muted", {}, "Nothing new."))),
      ]),
      off.map(({ part, why }) => notice("warn", `Off: ${part} ${why}.`)),
      offers.length === 0 && h("div.card", {}, empty("It offers your agents nothing", "With these grants it has no tools.")),
      h("div.line.end", {}, failure && h("span.grow.toned.bad", {}, "It cannot be approved until it starts."),
        back, refused && !proposals && linkButton("See its refusals", `${path}/access`),
        !failure && button(`Approve ${name}`, accept, { style: alarmed ? "primary.danger" : "primary" })));
  }

  /** @param {Review} review */
  function prerequisite({ step, build, missing }) {
    /** @param {Values} values */
    async function run(values) {
      const built = await post(`${path}/build`, { step, hosts: words(values("hosts")) }).catch((error) => {
        throw new Error(error.message.replace("pass --build-host to `paddock approve`", "name it under Further hosts"));
      });
      if (!built.approved || built.update) return (await reload(), `Built ${name}.`);
      go(path);
      return `${name} is up to date.`;
    }
    if (build) return building(build, later(), run);
    return missing && card("It needs these settings", "", settingsForm(name, missing, reload));
  }

  /** @param {Review} review */
  const draw = (review) => h("div.narrow.stack", {},
    heading([`${review.update ? "Update" : "Approve"} ${name}`, h("small", {}, versions(review))], review.description),
    h("ol.steps", {}, h("li", { "aria-current": !trial && "step" }, "What it may do"), h("li", { "aria-current": trial && "step" }, "What it offers")),
    h("div.stack", { key: "review", hidden: Boolean(trial) }, evidence(review), prerequisite(review) || asking(review)),
    trial && offering(trial));

  return { title: `Approve ${name}`, load: async () => post(`${path}/review`, reach(await get(path))), draw };
}

/** @param {Review} review */
const versions = ({ update, version }) => (update?.version && update.version !== version ? `${update.version} → ${version}` : version);

/** @param {{ currentTarget: HTMLButtonElement }} event */
function grantAll({ currentTarget }) {
  for (const control of controlsIn(currentTarget.closest("section") ?? currentTarget)) if (control.value === "grant") fill(control, "grant");
}

/** @param {Proposal} question */
const fieldOf = ({ capability: text, secret }) => text || `Bind ${secret}`;

/** @param {string} name @param {Proposal} question */
function questionRow(name, question) {
  /** @param {"grant" | "refuse"} value @param {string} label */
  const option = (value, label, checked = false) =>
    h(`label.${value === "grant" ? "good" : "quiet"}`, {}, h("input", { type: "radio", name: fieldOf(question), value, required: true, checked }), label);
  return row({ key: fieldOf(question) }, capability(name, question),
    h("div.choice", { role: "radiogroup", "aria-label": fieldOf(question) },
      option("refuse", "Refuse", question.refused), option("grant", question.secret ? "Bind" : "Grant")));
}

/** @param {Build} build @param {Element | false} later @param {(values: Values) => Promise<Said>} run */
const building = ({ steps, hosts, beyond, paths }, later, run) => h("div", { key: "build" }, form("stack.keeps", run,
  card("It must be built first", "That runs its code, confined, with no workspace.", h("div.padded", {}, facts([
    ["It will", steps.map((step) => h("div", {}, step))],
    ["It reaches", hosts?.join(", ") ?? "No host"],
    ["It reads", paths?.join(", ")],
  ])), h("footer", {}, field(["Further hosts", h("small", {}, "optional")], h("input", { name: "hosts", placeholder: "github.com" }), "For an install script that downloads."))),
  beyond && notice("warn", `These hosts are not your own package registries: ${beyond.join(", ")}.`),
  h("div.line.end", {}, later, submit("Build it"))));
