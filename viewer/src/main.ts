// Enters the world, and puts the page's features together.

import { App } from "./app";
import { Media } from "./media/media";
import { Visit } from "./peer/visit";
import { Sounds } from "./sounds/sounds";
import { Chat } from "./ui/chat";
import { slot } from "./ui/dom";
import { Inspector } from "./ui/inspector";
import { describeLine, NetworkPanel } from "./ui/network";
import { notify } from "./ui/notices";
import { People } from "./ui/people";
import { Toolbar } from "./ui/toolbar";
import { TreePanel } from "./ui/tree";
import { Aura } from "./user/aura";
import { Avatar } from "./user/avatar";
import { Gateways } from "./user/gateways";
import { Hand } from "./user/hand";
import { Navigation } from "./user/navigation";
import { Pointer } from "./user/pointer";
import { Immersion } from "./user/xr";

declare global {
  /** For the browser's console, and for tests. */
  var dive: App;
}

async function main(): Promise<void> {
  const visit = await Visit.begin(await WebAssembly.compileStreaming(fetch("dive.wasm")), 0);
  const waiting = setInterval(() => (slot("splash-text").textContent = describeLine(visit.line)), 500);
  await visit.started.finally(() => clearInterval(waiting));

  const app = new App(slot("stage") as HTMLCanvasElement, visit);
  const navigation = new Navigation(app);
  const avatar = new Avatar(app, navigation);
  const aura = new Aura(app, navigation);
  const gateways = new Gateways(app, navigation);
  const hand = new Hand(app, avatar);
  const immersion = new Immersion(app, navigation, hand);
  const features = [
    navigation,
    immersion,
    avatar,
    aura,
    gateways,
    hand,
    new Pointer(app, navigation, hand),
    new Chat(app, avatar),
    new People(app, avatar, navigation),
    new TreePanel(app, navigation),
    new Inspector(app, navigation, gateways),
    new NetworkPanel(app, aura),
    new Toolbar(app, navigation, immersion),
  ];
  const media = new Media(app, avatar);
  app.start([...features, media, new Sounds(app, media)]);
  addEventListener("error", ({ message }) =>
    notify(`The viewer has failed, and may need reloading: ${message}`),
  );
  globalThis.dive = app;
  document.body.classList.add("entered");
}

main().catch((error: Error) => {
  slot("splash-text").textContent = `The viewer cannot start: ${error.message}`;
  throw error;
});
