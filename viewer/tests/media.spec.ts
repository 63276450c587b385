// Voice between pages, and ffmpeg's sound and video in a page.

import { spawn } from "node:child_process";

import type { Page } from "@playwright/test";

import type { App } from "../src/app";
import config from "../playwright.config";
import { expect, type Lab, Process, test } from "./lab";
import { spotOf } from "./user";

declare const dive: App;
/** What `tap` adds to a page. */
declare const probe: { asked: MediaStream[]; ears: AnalyserNode[] };

const { launchOptions } = config.use!;
const FAKE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"];
test.use({ launchOptions: { ...launchOptions, args: [...launchOptions!.args!, ...FAKE] }, viewport: { width: 640, height: 400 } });

/** Notes the microphones that the page is given, and listens to each channel of its output. */
function tap(): void {
  Object.assign(globalThis, { probe: { asked: [], ears: [] } });
  const { mediaDevices } = navigator;
  const getUserMedia = mediaDevices.getUserMedia.bind(mediaDevices);
  mediaDevices.getUserMedia = (wanted) => getUserMedia(wanted).then((stream) => (probe.asked.push(stream), stream));
  const { connect } = AudioNode.prototype;
  AudioNode.prototype.connect = function (this: AudioNode, to: AudioNode, ...rest: number[]) {
    if (to instanceof AudioDestinationNode) {
      const splitter = this.connect(this.context.createChannelSplitter(2));
      const options = { fftSize: 32768, smoothingTimeConstant: 0 };
      probe.ears = [0, 1].map((side) => splitter.connect(new AnalyserNode(this.context, options), side) as AnalyserNode);
    }
    return Reflect.apply(connect, this, [to, ...rest]);
  } as typeof connect;
}

/** Of the last 0.7 s: the peak in each ear, and the strongest pitch in the left. */
function listen(page: Page): Promise<{ left: number; right: number; pitch: number }> {
  return page.evaluate(() => {
    const [samples, spectrum] = [new Float32Array(32768), new Float32Array(16384)];
    const [left = 0, right = 0] = probe.ears.map((ear) => (ear.getFloatTimeDomainData(samples), Math.max(...samples)));
    probe.ears[0]?.getFloatFrequencyData(spectrum);
    return { left, right, pitch: (spectrum.indexOf(Math.max(...spectrum)) * 48000) / 32768 };
  });
}

/** A place in the world that is so far to the right of the camera, and so far ahead. */
function beside(page: Page, right: number, ahead: number): Promise<string> {
  return page.evaluate(([x, z]) => {
    const { camera } = dive.stage;
    return JSON.stringify(camera.localToWorld(camera.position.clone().set(x, 0, -z)).toArray());
  }, [right, ahead]);
}

/** Runs `check` while ffmpeg streams from an entity. */
async function streaming(lab: Lab, path: string, format: string, source: string, check: () => Promise<void>) {
  const sender = lab.dive("stream", "send", "lobby", path, "--listen=127.0.0.1:0", `--format=${format}`, ...(await lab.via()));
  const [, address] = /taking RTP at (\S+)/.exec(await sender.ready())!;
  // Its RTCP goes to the same port, and not to the next, which may be another's.
  const url = `rtp://${address}?rtcpport=${address.split(":")[1]}`;
  const ffmpeg = new Process(spawn("ffmpeg", `-v error -re -f lavfi -i ${source} -t 120 -f rtp ${url}`.split(" ")));
  await test.step(format, check).finally(() => Promise.all([ffmpeg.stop("SIGKILL"), sender.stop()]));
}

test("a page hears another's voice and native sound from their places, and shows video", async ({ lab }) => {
  const shell = await lab.shell();
  const url = await lab.view();
  const open = async (name: string) => {
    const page = await lab.page();
    await page.addInitScript(tap);
    return lab.open(url, name, page);
  };
  const [ada, bo] = [await open("Ada"), await open("Bo")];
  await ada.getByLabel("Walk").click();
  const hears = (check: (heard: Awaited<ReturnType<typeof listen>>) => boolean) =>
    expect.poll(async () => listen(ada).then((heard) => check(heard) || heard), { intervals: [100] }).toBe(true);

  await test.step("voice", async () => {
    const microphones = () => bo.evaluate(() => probe.asked.map((stream) => stream.active));
    expect(await microphones()).toEqual([]);
    await bo.getByLabel("Microphone").click();
    const [x, y, z] = JSON.parse(await beside(ada, 2, 0));
    await bo.evaluate((position) => dive.peer.place(dive.peer.findPath("/Bo")!, { position }), [x, y - 1.6, z]);
    await hears(({ left, right }) => right > 0.01 && right > 4 * left);
    await bo.getByLabel("Microphone").click();
    expect(await microphones()).toEqual([false]);
    await hears(({ right }) => right < 1e-4);
    await bo.close();
  });

  const sounds = [["opus", "libopus", 440], ["pcmu", "pcm_mulaw -ar 8000", 660], ["pcma", "pcm_alaw -ar 8000", 770], ["l16/44100/2", "pcm_s16be -ac 2", 880]] as const;
  for (const [format, codec, hertz] of sounds) {
    const path = `/radio${hertz}`;
    await shell.run(`mk ${path}`, `set ${path} position ${await beside(ada, -1, 0)}`);
    await streaming(lab, path, format, `sine=${hertz} -c:a ${codec}`, async () => {
      await hears(({ left, right, pitch }) => left > 0.08 && left < 0.2 && left > 4 * right && Math.abs(pitch - hertz) < 8);
      if (format !== "opus") return;
      await shell.run(`set ${path} position ${await beside(ada, -10, 0)}`);
      await hears(({ left }) => left > 0.008 && left < 0.02);
    });
  }

  // The top half has the first colour. One entity has a shape, and the other gets a screen.
  const videos = [["vp8", "libvpx -deadline realtime", "/tv a3dl:object3D.box"], ["h264", "libx264 -tune zerolatency", "/bare"]];
  for (const [format, codec, entity] of videos) {
    const [path] = entity.split(" ");
    await shell.run(`mk ${entity}`, `set ${path} position ${await beside(ada, 0, 3)}`);
    const picture = "color=red:160x60:r=5,pad=160:120:color=blue,noise=alls=30:allf=t";
    await streaming(lab, path, format, `${picture} -c:v ${codec} -b:v 300k -g 5`, async () => {
      const colours = async () =>
        ada.evaluate(([x, y]) => {
          const context = new OffscreenCanvas(innerWidth, innerHeight).getContext("2d")!;
          dive.stage.render();
          context.drawImage(dive.canvas, 0, 0, innerWidth, innerHeight);
          const name = ([r, g, b]: Uint8ClampedArray) => (g > 90 ? "other" : r > 170 ? "red" : b > 170 ? "blue" : "other");
          return [y - 25, y + 25].map((row) => name(context.getImageData(x, row, 1, 1).data));
        }, await spotOf(ada, path));
      await expect.poll(colours, { intervals: [200] }).toEqual(["red", "blue"]);
    });
    await shell.run(`rm ${path}`);
  }
});
