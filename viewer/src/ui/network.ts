// How the page stands, and the panel of peers, groups, loss and round trip.

import type { App, Feature } from "../app";
import type { Line } from "../peer/line";
import type { Standing, Survey } from "../peer/peer";
import type { Aura } from "../user/aura";
import { el, setText, slot } from "./dom";
import { formatBytes } from "./values";

const SURVEY_EVERY = 2000;
const MAX_PEERS = 50;
const RADII = [10, 30, 100, 300, 1000, Infinity];

export function describeLine({ state, refusal }: Line): string {
  return refusal ?? (state === "lost" ? "Reconnecting…" : "Connecting…");
}

function describe(line: Line, { status, admitted, refusal }: Standing): [mood: string, text: string] {
  if (line.state !== "open") return ["bad", describeLine(line)];
  if (refusal) return ["bad", `The proxy refuses: ${refusal}`];
  if (status === "keyRetired") return ["bad", "The world's key has changed: start dive view again"];
  if (status === "overBudget") return ["bad", "The world is too large for this page"];
  if (status === "incomplete") return ["bad", "Part of the world is missing"];
  if (!admitted) return ["busy", "Calling the proxy…"];
  return status === "caughtUp" ? ["good", "Live"] : ["busy", "Catching up…"];
}

const percent = (share: number | null) => `${((share ?? 0) * 100).toFixed(1)}%`;
const delay = (seconds: number | null | undefined) =>
  typeof seconds === "number" ? `${(seconds * 1000).toFixed(1)} ms` : "–";

export class NetworkPanel implements Feature {
  private readonly panel = slot("network");
  private readonly world = el("bdi", { className: "world" });
  private readonly openness = el(
    "span",
    { className: "chip warning", title: "Anyone on the network can read and write it" },
    "open",
  );
  private readonly status = el("span", { className: "status", role: "status" });
  private readonly figures = el("dl");
  private readonly peers = el("tbody");
  private readonly groupCount = el("h3");
  private readonly groups = el("div", { className: "chips" });
  /** The groups that the user has joined or left. */
  private readonly chosen = new Set<string>();
  private shownGroups = "";
  private surveyAt = 0;

  constructor(
    private readonly app: App,
    aura: Aura,
  ) {
    const toggle = el("button", {
      className: "card",
      title: "Peers, groups, loss and round trip",
      ariaExpanded: "false",
    });
    toggle.append(el("img", { src: "icon.svg", alt: "" }), this.world, this.openness, this.status);
    toggle.onclick = () => {
      this.panel.hidden = !this.panel.hidden;
      toggle.ariaExpanded = String(!this.panel.hidden);
      this.tick();
    };
    slot("title").append(toggle);

    const options = RADII.map((radius) => {
      const text = Number.isFinite(radius) ? `${radius} m` : "every group";
      return el("option", { value: String(radius), selected: radius === aura.radius }, text);
    });
    const radius = el("select", {}, ...options);
    radius.onchange = () => {
      aura.radius = Number(radius.value);
      for (const name of this.chosen) app.peer.chooseGroup(name, null);
      this.chosen.clear();
    };
    const heads = ["Peer", "Round trip", "Loss", "Rate"].map((text) => el("th", {}, text));
    this.panel.append(
      this.figures,
      el("table", {}, el("thead", {}, el("tr", {}, ...heads)), this.peers),
      this.groupCount,
      this.groups,
      el("label", { className: "row" }, el("span", { className: "key" }, "Aura"), radius),
    );
  }

  enter(): void {
    const { name, open } = this.app.peer.world;
    this.world.textContent = name;
    this.openness.hidden = !open;
    document.title = `${name} · dive`;
    this.chosen.clear();
    this.surveyAt = 0;
    this.tick();
  }

  tick(): void {
    const { peer, visit } = this.app;
    const standing = peer.standing();
    const [mood, text] = describe(visit.line, standing);
    setText(this.status, text);
    this.status.dataset.mood = mood;
    if (this.panel.hidden || document.hidden || performance.now() < this.surveyAt) return;
    const survey = peer.survey();
    // The answers to one roll call time the next survey, so the first is soon followed.
    const isFirst = performance.now() > this.surveyAt + SURVEY_EVERY;
    this.surveyAt = performance.now() + (isFirst ? SURVEY_EVERY / 4 : SURVEY_EVERY);
    this.show(survey, standing);
  }

  private show(survey: Survey, { entities }: Standing): void {
    const trips = survey.peers.flatMap(({ roundTrip }) => roundTrip ?? []).sort((a, b) => a - b);
    const figures = {
      Peers: String(survey.peers.length),
      "Round trip": delay(trips[trips.length >> 1]),
      Loss: percent(survey.loss),
      Entities: entities.toLocaleString(),
      Receiving: `${formatBytes(survey.received)}/s`,
      Sending: `${formatBytes(survey.sent)}/s`,
    };
    this.figures.replaceChildren(
      ...Object.entries(figures).map(([name, text]) => el("div", {}, el("dt", {}, name), el("dd", {}, text))),
    );
    const rows = survey.peers.slice(0, MAX_PEERS).map(({ id, roundTrip, loss, rate }) => {
      const cells = [id.slice(0, 8), delay(roundTrip), percent(loss), `${formatBytes(rate)}/s`];
      return el("tr", { title: id }, ...cells.map((text) => el("td", {}, text)));
    });
    this.peers.replaceChildren(...rows);

    const { groups, groupsJoined, groupsKnown } = survey;
    setText(
      this.groupCount,
      groupsKnown > 0 ? `Groups: ${groupsJoined} of ${groupsKnown} joined` : "Groups: only the world's own",
    );
    if (JSON.stringify(groups) === this.shownGroups) return;
    this.shownGroups = JSON.stringify(groups);
    this.groups.replaceChildren(...groups.map((group) => this.groupSwitch(group)));
  }

  /** A click overrules the aura, until the user chooses another radius. */
  private groupSwitch({ name, joined }: Survey["groups"][number]): HTMLElement {
    const onclick = () => {
      this.chosen.add(name);
      this.app.peer.chooseGroup(name, !joined);
      this.surveyAt = performance.now();
    };
    const title = joined ? "Joined: click to leave" : "Not joined: click to join";
    return el(
      "button",
      { className: "chip", ariaPressed: String(joined), title, onclick },
      el("bdi", {}, name),
    );
  }
}
