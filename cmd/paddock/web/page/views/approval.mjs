// Approval: what a plugin is and asks for, and then what it offers. Nothing is saved before the last step.
/** @import { Build, Question, Review, Trial } from "../types.mjs" */
/** @import { Values } from "../view.mjs" */
import { get, pathOf, post } from "../api.mjs";
import { h } from "../dom.mjs";
import { plural } from "../format.mjs";
import { capability, changeTones, definition, finding, troubles } from "../offers.mjs";
import { card, empty, facts, field, heading, icon, linkButton, notice, pill, row } from "../parts.mjs";
import { button, form, go, redraw, reload, submit } from "../view.mjs";
import { reach } from "./plugin.mjs";
import { settingsForm } from "./settings.mjs";

/** @param {string} name */
export function approval(name) {
  const path = pathOf(name);
  /** @type {Trial | undefined} */
  let trial;
  const later = linkButton.bind(null, "Not now", path);

  /** @param {Review} review */
  function asking(review) {
    const questions = review.questions ?? [];
    /** @param {Values} values */
    async function start(values) {
      const granted = questions.map((question) => question.capability).filter((text) => values(text) === "grant");
      const hosts = values("hosts").split(/[\s,]+/).filter(Boolean).map((host) => `net:${host}`);
      const tried = await post(`${path}/try`, { step: review.step, grant: [...granted, ...hosts] });
      [trial, review.step] = [tried, tried.step];
      scrollTo(0, 0);
    }
    return form("stack.keeps", start,
      h("section.card", {},
        h("header", {}, h("div.grow", {}, h("h2", {}, review.before ? "What it newly asks for" : "What it asks for"), h("p", {}, "A refusal switches off only what needs it.")),
          questions.length > 1 && h("button", { type: "button", onclick: grantAll }, "Grant all")),
        questions.map((question) => questionRow(name, question)),
        questions.length === 0 && row(h("span.muted", {}, review.before ? "Nothing new." : "Nothing.")),
        review.ask_hosts && h("footer", {}, field("Which hosts may it reach?", h("input", { name: "hosts", placeholder: "api.example.com, *.example.org" }),
          "Its package does not say. With none, it has no network."))),
      h("div.line.end", {}, h("small.grow", {}, "Next it starts once, confined, in an empty workspace, to show what it offers."), later(), submit("Continue")));
  }

  /** @param {Trial} tried */
  function offering({ step, failure, offers = [] }) {
    const back = h("button", { onclick: () => ((trial = undefined), redraw()) }, "Back");
    async function accept() {
      await post(`${path}/approve`, { step });
      go(path);
      return `Approved ${name}.`;
    }
    return h("div.stack", { key: "offers" },
      offers.map((offer) => [
        ...troubles(offer),
        offer.findings && card(`Found in what ${offer.child} offers`, "", offer.findings.map(finding)),
        !offer.error && card(offers.length > 1 ? `What ${offer.child} offers` : "What it offers", "Your agents will read these words.",
          offer.changes?.map(definition) ?? row(h("span.muted", {}, "Nothing new."))),
      ]),
      offers.length === 0 && h("div.card", {}, empty("It offers your agents nothing", "Tools need `agents:tools`, and the program that answers them.")),
      h("div.line.end", {}, failure && h("span.grow.toned.bad", {}, "It cannot be approved until it starts."),
        back, !failure && button(`Approve ${name}`, accept, { style: "primary" })));
  }

  /** @param {Review} review */
  function prerequisite({ step, build, missing }) {
    if (build) return building(build, later(), async () => (await post(`${path}/build`, { step }), reload()));
    return missing && card("It needs these settings", "", settingsForm(name, missing, reload));
  }

  /** @param {Review} review */
  const draw = (review) => h("div.narrow.stack", {},
    heading([`${review.before && review.before.hash !== review.hash ? "Update" : "Approve"} ${name}`, h("small", {}, versions(review))], review.description),
    h("ol.steps", {}, h("li", { "aria-current": !trial && "step" }, "What it may do"), h("li", { "aria-current": trial && "step" }, "What it offers")),
    h("div.stack", { key: "review", hidden: Boolean(trial) }, evidence(review), prerequisite(review) || asking(review)),
    trial && offering(trial));

  return { title: `Approve ${name}`, load: async () => post(`${path}/review`, reach(await get(path))), draw };
}

/** @param {Review} review */
const versions = ({ before, version }) => (before?.version && before.version !== version ? `${before.version} → ${version}` : version);

/** @param {{ currentTarget: HTMLButtonElement }} event */
function grantAll({ currentTarget }) {
  for (const input of currentTarget.closest("form")?.querySelectorAll("input") ?? []) if (input.value === "grant") input.checked = true;
}

/** @param {string} name @param {Question} question */
function questionRow(name, question) {
  /** @param {string} tone @param {string} label */
  const option = (tone, label, checked = false) =>
    h(`label.${tone}`, {}, h("input", { type: "radio", name: question.capability, value: label.toLowerCase(), required: true, checked }), label);
  return row(capability(name, question),
    h("div.choice", { role: "radiogroup", "aria-label": question.capability }, option("quiet", "Refuse", question.refused), option("good", "Grant")));
}

/** What is known of a package before any of it runs. @param {Review} review */
function evidence({ source, author, hash, before, commands, notes, signature, signed, findings = [], files, unsupported }) {
  const alarms = findings.filter((found) => found.level === "alarm");
  const remarks = findings.filter((found) => found.level !== "alarm");
  const replaced = before?.hash && before.hash !== hash && [", in place of ", h("code", {}, before.hash.slice(0, 12))];
  return [
    card("What it is", "", h("div.padded", {}, facts([
      ["Source", source],
      ["Author", author && [author, h("span.muted", {}, ", it says")]],
      ["Signature", signature && [pill(signed ? "good" : "warn", signed ? "Signed" : "Not signed"), " ", signature]],
      ["Code", hash ? ["Pinned as ", h("code", { title: hash }, hash.slice(0, 12)), replaced] : "Not pinned"],
      ["Scan", hash && (alarms.length > 0 ? pill("bad", plural(alarms.length, "alarm")) : pill("good", "No alarm"))],
      ["Runs", commands?.map((command) => h("div", {}, h("code", {}, command)))],
      ["Note", notes?.map((note) => h("div", {}, `It ${note}.`))],
      ["Not given", unsupported?.map(({ what, why }) => h("div", {}, `${what}: ${why}`))],
    ]))),
    findings.length > 0 && card("What the scan found", "A scan proves nothing. The sandbox is what confines it.",
      alarms.map(finding), remarks.length > 0 && folded(plural(remarks.length, "note"), remarks.map(finding), false)),
    files && card("What changed in its code", "", folded(plural(files.length, "file"),
      files.slice(0, 500).map(({ path, how }) => row(h("code", {}, path), pill(changeTones[how], how))), files.length <= 10)),
  ];
}

/** @param {string} title @param {Element[]} rows @param {boolean} open */
const folded = (title, rows, open) => h("details", { open }, h("summary.row", {}, icon("chevron"), title), rows);

/** @param {Build} build @param {Element} later @param {() => Promise<void>} run */
const building = ({ steps, hosts, beyond, paths }, later, run) => [
  card("It must be built first", "That runs its code, confined, with no workspace.", h("div.padded", {}, facts([
    ["It will", steps.map((step) => h("div", {}, step))],
    ["It reaches", hosts?.join(", ") ?? "No host"],
    ["It reads", paths?.join(", ")],
  ]))),
  beyond && notice("warn", `These hosts are not your own package registries: ${beyond.join(", ")}.`),
  h("div.line.end", {}, later, button("Build it", run, { style: "primary" })),
];
