// A click on a page reaches a script that a native peer runs.

import { readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test } from "./lab";
import { click, dump } from "./user";

test.use({ paints: false });

test("the manual's door opens at a click", async ({ lab }) => {
  const manual = readFileSync(join(import.meta.dirname, "..", "..", "docs", "scripts.md"), "utf8");
  const script = `${/^# door\.tcl:[^`]*/m.exec(manual)![0]}dive_set . open false`;
  const shell = await lab.shell();
  await shell.run("mk /door a3dl:object3D.box", `set /door script ${JSON.stringify(script)}`);
  await lab.dive("peer", "lobby", "--scripts", ...(await lab.via())).ready();
  await expect.poll(() => shell.try("get /door open")).toBe(false);

  const page = await lab.open(await lab.view());
  await click(page, "/door");
  await expect.poll(async () => (await dump(page)).find(({ path }) => path === "/door")?.props.open).toBe(true);
  const quarterTurn = [0, Math.SQRT1_2, 0, Math.SQRT1_2].map((part) => expect.closeTo(part));
  await expect.poll(() => shell.try("get /door rotation")).toEqual(quarterTurn);
});
