import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { launchChromium, root, serve } from "./support.js";

const browser = await launchChromium();
after(() => browser.close());
const fixtures = `${root}tests/fixtures`;

const shows = (page, id, text) => page.locator(`#${id}`).getByText(text).first().waitFor();
const open = (page, ...files) => page.setInputFiles("#model-files", files);
const file = (name, content, mimeType = "") => ({ name, mimeType, buffer: Buffer.from(content) });

async function drop(page, ...paths) {
  const files = paths.map((path) => [path.split("/").at(-1), [...readFileSync(path)]]);
  await page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([Uint8Array.from(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, files);
}

async function call(page, method, ...texts) {
  await page.selectOption("#method", method);
  for (const [i, text] of texts.entries()) await page.locator("#parameters input.wide").nth(i).fill(text);
  await page.click("#run-button");
}

function npy(header, data) {
  const text = `{${header}}\n`;
  return file(
    "x.npy",
    Buffer.concat([Buffer.from("\x93NUMPY\x01\x00", "latin1"), Buffer.of(text.length, 0), Buffer.from(text), data]),
  );
}

const tests = {
  async "shows the demo at once, on a phone's screen"(page) {
    await shows(page, "chart", "conv");
    assert.match(await page.locator("#result tr").first().innerText(), /^Ankle boot\s+9\d\.\d\d%$/);
    await shows(page, "about", "It has everything that it needs.");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  },

  async "works by keyboard"(page) {
    // Playwright starts to intercept the dialog in the background, so not at the last moment.
    const choosing = page.waitForEvent("filechooser");
    await shows(page, "chart", "conv");
    await page.keyboard.press("Tab");
    await page.locator("#model-files:focus").waitFor({ state: "attached" });
    await page.keyboard.press("Space");
    const chooser = await choosing;
    await chooser.setFiles(`${fixtures}/api/bindings.pt`);
    await shows(page, "about", "bindings.pt");
    await page.selectOption("#method", "spin");
    await page.focus("#method");
    await page.keyboard.press("Tab");
    await page.keyboard.type("9000000000000000");
    for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await shows(page, "call-status", "Running");
    await page.keyboard.press("Enter");
    await shows(page, "call-status", "Stopped.");
    assert.equal(await page.evaluate(() => document.activeElement.id), "run-button");
  },

  async "checks a dropped model"(page) {
    await drop(page, `${fixtures}/executorch/external.pte`, `${fixtures}/executorch/external.ptd`);
    await shows(page, "about", "It ran on zeros.");
    await page.click("#run-button");
    await shows(page, "result", "float32[");
    await drop(page, `${fixtures}/api/foreign.pt`);
    await shows(page, "about", "It cannot run:");
    await shows(page, "about", /warp.*Used by/);
  },

  async "takes arrays, sounds and pictures"(page) {
    await open(page, `${fixtures}/api/bindings.pt`);
    await shows(page, "about", "bindings.pt");
    await call(page, "forward", "[[1, 2, 3]]");
    await shows(page, "result", /cat/);
    await shows(page, "result", "53.12%");
    await call(page, "forward", "[[1, 2, 3], [4]]");
    await shows(page, "call-error", "x: its rows differ in length");

    await page.selectOption("#method", "dequantize");
    const bigEndian = Buffer.from(Float32Array.of(1, 3, 2, 4).buffer).swap32();
    await open(page, npy("'descr': '>f4', 'fortran_order': True, 'shape': (2, 2)", bigEndian));
    await shows(page, "result", "float32[2,2]: 1, 2, 3, 4");
    await open(page, npy("'descr': '<f4', 'fortran_order': False, 'shape': (9,)", bigEndian));
    await shows(page, "call-error", "x.npy: it is cut short");
    await open(page, `${fixtures}/tasks/speech/tone.wav`);
    await shows(page, "result", "float32[1,100]");
    await open(page, `${root}examples/fashion/picture.png`);
    await page.getByRole("img", { name: "The result as a picture" }).waitFor();
    await open(page, file("cat.png", "no picture", "image/png"));
    await shows(page, "call-error", /cat.png: .*decoded/);
  },

  async "keeps a file's text as text"(page) {
    const markup = '<img src="x" onerror="alert(1)">';
    const labels = Array.from({ length: 10 }, (_, i) => `${markup} é${i}`).join("\r\n");
    await open(page, file("labels.txt", Buffer.from(`\ufeff${labels}\r\n`, "utf16le")));
    await shows(page, "result", `${markup} é9`);
    await open(page, file(`${markup}.pt`, readFileSync(`${fixtures}/api/bindings.pt`)));
    await shows(page, "about", markup);
    await call(page, "complain", markup);
    await shows(page, "call-error", markup);
    assert.equal(await page.locator("img").count(), 0);
  },

  async "names what is wrong with a file or a download, and stays usable"(page, site) {
    const model = readFileSync(`${root}examples/fashion/model.pt`);
    await open(page, file("half.pt", model.subarray(0, 70_000)));
    await shows(page, "load-error", /half.pt.*truncated/);
    await open(page, `${fixtures}/torchscript/state_dict.pt`);
    await shows(page, "load-error", "state_dict");
    for (const [path, words] of Object.entries({
      "absent.pt": "404",
      cut: /cannot download|broke off/,
      huge: "too large",
    })) {
      await page.fill("#model-url", `${site.url}/${path}`);
      await page.keyboard.press("Enter");
      await shows(page, "load-error", words);
    }
    await page.fill("#model-url", `${site.url}/stalled`);
    await page.keyboard.press("Enter");
    await page.click("#cancel-load");
    await page.locator("#loading").waitFor({ state: "hidden" });
    await page.click("#run-button");
    await shows(page, "result", "Ankle boot");
  },

  async chats(page, site) {
    assert.deepEqual(
      site.requested.filter((path) => path.includes("tasks")),
      [],
    );
    await page.setInputFiles("#model-folder", `${fixtures}/tasks/chat`);
    await page.fill("#question", "Hi");
    await page.keyboard.press("Enter");
    await shows(page, "chat-status", /tokens, at [\d.]+ a second/);
    await page.fill("#question", "Fine");
    await page.keyboard.press("Enter");
    await shows(page, "messages", "Good to hear.");
    assert.deepEqual(await page.locator("#messages p").allInnerTexts(), [
      "Hi",
      "Hello! How are you?",
      "Fine",
      "Good to hear.",
    ]);
  },
};

for (const isolated of [true, false]) {
  for (const [name, body] of Object.entries(tests)) {
    test(`${name}, ${isolated ? "with" : "without"} isolation`, async (context) => {
      // From a folder of the site, as most hosts would have it.
      const site = await serve(`${root}build/web`, { isolated });
      const page = await browser.newPage({ viewport: { width: 360, height: 740 } });
      context.after(() => Promise.all([page.close(), site.close()]));
      page.setDefaultTimeout(60_000);
      const mistakes = [];
      page.on("pageerror", (error) => mistakes.push(error.message));
      page.on("request", (request) => {
        if (!request.url().includes(site.url) || request.method() !== "GET") mistakes.push(request.url());
      });
      await page.goto(`${site.url}/playground/`);
      await shows(page, "result", "Ankle boot");
      await body(page, site);
      assert.deepEqual(mistakes, []);
    });
  }
}
