import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import * as penlight from "penlight";
import * as tasks from "penlight/tasks";

import { suite } from "./suite.js";
import { root, serve } from "./support.js";

const site = await serve(root);
after(() => site.close());

for (const [name, body] of Object.entries(suite(penlight, tasks, site.url, 2))) test(name, { timeout: 120_000 }, body);

test("opens paths and folders", async () => {
  const module = await penlight.Module.load(pathToFileURL(`${root}tests/fixtures/api/bindings.pt`));
  assert.equal(await module.call("count"), 1);
  const model = await tasks.LanguageModel.load(`${root}tests/fixtures/tasks/chat`);
  assert.equal((await model.chat([{ role: "user", content: "Hi" }])).text, "Hello! How are you?");
  await assert.rejects(penlight.Module.load("absent.pt"), { code: "io", message: /absent\.pt.*no such file/ });
  await assert.rejects(penlight.Module.load(root), { code: "io", message: /a folder/ });
  await assert.rejects(tasks.LanguageModel.load("absent"), { code: "io", message: /absent/ });
});

test("waits for a call, but an open model does not keep the process alive", () => {
  const script = `import { Module } from "penlight";
    const module = await Module.load(process.argv[1], { threads: 2 });
    module.call("spin", [100]).then((total) => console.log(String(total)));`;
  const args = ["--input-type=module", "-e", script, `${root}tests/fixtures/api/bindings.pt`];
  assert.equal(execFileSync(process.execPath, args, { encoding: "utf8", timeout: 60_000 }), "950\n");
});
