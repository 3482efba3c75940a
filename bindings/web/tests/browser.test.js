import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";

import { suite } from "./suite.js";
import { launchChromium, root, serve } from "./support.js";

const browser = await launchChromium();
after(() => browser.close());
const slow = { timeout: 180_000 };

async function openPage(context, options) {
  const site = await serve(root, options);
  const page = await browser.newPage();
  context.after(() => Promise.all([page.close(), site.close()]));
  await page.goto(`${site.url}/blank`);
  return { site, page };
}

// Of all the browser's processes.
async function residentBytes() {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  await session.detach();
  // One may have ended since.
  const sizes = await Promise.all(
    processInfo.map(({ id }) => readFile(`/proc/${id}/statm`, "utf8").catch(() => "0 0")),
  );
  const pages = sizes.map((line) => Number(line.split(" ")[1]));
  return 4096 * pages.reduce((sum, count) => sum + count, 0);
}

for (const isolated of [true, false]) {
  test(isolated ? "on an isolated page" : "on a page that is not isolated", async (context) => {
    const { page } = await openPage(context, { isolated });
    assert.equal(await page.evaluate(() => crossOriginIsolated), isolated);
    await page.evaluate(async () => {
      const paths = ["dist/index.js", "dist/tasks.js", "tests/suite.js"];
      const [penlight, tasks, { suite }] = await Promise.all(paths.map((path) => import(`/bindings/web/${path}`)));
      Object.assign(globalThis, penlight, { tests: suite(penlight, tasks, origin, crossOriginIsolated ? 2 : 1) });
    });
    for (const name of Object.keys(suite({}, {}, "", 1))) {
      await context.test(name, slow, () => page.evaluate((name) => globalThis.tests[name](), name));
    }

    await context.test("has flat memory over 100 loads", slow, async () => {
      const afterLoads = async (count) => {
        await page.evaluate(async (count) => {
          for (let i = 0; i < count; ++i) {
            const module = await globalThis.Module.load("/examples/fashion/model.pt", { threads: 2 });
            await module.forward([globalThis.Tensor.zeros([256, 1, 28, 28])]);
            await module.close();
          }
        }, count);
        await Promise.all(page.workers().map((worker) => once(worker, "close")));
        await page.waitForTimeout(1000);
        await page.requestGC();
        return residentBytes();
      };
      const before = await afterLoads(10);
      const growth = (await afterLoads(100)) - before;
      context.diagnostic(`it grew by ${(growth / 1e6).toFixed(1)} MB`);
      // A worker that stayed would hold about 20 MB.
      assert.ok(growth < 100e6, `it grew by ${growth} bytes`);
    });
  });
}

const spin = (page, packageSite) =>
  page.evaluate(async (packageSite) => {
    const { Module } = await import(`${packageSite}/bindings/web/dist/index.js`);
    const module = await Module.load("tests/fixtures/api/bindings.pt", { threads: 2 });
    return module.call("spin", [2_000_100], { signal: new AbortController().signal });
  }, packageSite);

test("fetches only the build that it uses", slow, async (context) => {
  const { site, page } = await openPage(context);
  assert.equal(await spin(page, ""), 950);
  assert.deepEqual(
    site.requested.filter((path) => /\.wasm|task/.test(path)),
    ["/bindings/web/dist/runtime-relaxed.wasm"],
  );
});

test("no worker starts another, since Chromium may then fail to end it", slow, async (context) => {
  const { page } = await openPage(context, { isolated: true });
  await page.evaluate(() => {
    globalThis.startedByPage = 0;
    globalThis.Worker = class extends globalThis.Worker {
      number = ++globalThis.startedByPage;
    };
  });
  let started = 0;
  page.on("worker", () => ++started);
  assert.equal(await spin(page, ""), 950);
  assert.deepEqual([started, await page.evaluate(() => globalThis.startedByPage)], [2, 2]);
});

test("works from another site, as from a CDN", slow, async (context) => {
  const { page } = await openPage(context, { isolated: true });
  const other = await serve(root, { headers: { "access-control-allow-origin": "*" } });
  context.after(() => other.close());
  assert.equal(await spin(page, other.url), 950);
});

test("a policy against blobs cancels nothing", slow, async (context) => {
  const policy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";
  const { page } = await openPage(context, { headers: { "content-security-policy": policy } });
  assert.equal(await spin(page, ""), 950);
});

for (const missing of ["worker.js", "runtime-relaxed.js", "runtime-relaxed.wasm"]) {
  test(`names ${missing} if it is missing, and tries again`, slow, async (context) => {
    const absent = [`/bindings/web/dist/${missing}`];
    const { page } = await openPage(context, { absent });
    await assert.rejects(spin(page, ""), (error) => error.message.includes(missing));
    absent.pop();
    assert.equal(await spin(page, ""), 950);
  });
}
