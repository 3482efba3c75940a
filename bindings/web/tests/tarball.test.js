// The packed package, in a new Vite project outside the checkout, with the guide's own example.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";

import { build, createServer } from "vite";

import { launchChromium, root, serve } from "./support.js";

const project = mkdtempSync(join(tmpdir(), "penlight-app-"));
const browser = await launchChromium();
after(async () => {
  await browser.close();
  rmSync(project, { recursive: true });
});

const { version } = JSON.parse(readFileSync(`${root}bindings/web/package.json`));
const example = /```ts\n(.*?)```/s.exec(readFileSync(`${root}docs/guides/web.md`, "utf8"))[1];
writeFileSync(join(project, "package.json"), '{"type": "module"}');
writeFileSync(join(project, "index.html"), '<!doctype html><body><script type="module" src="/main.ts"></script>');
writeFileSync(join(project, "main.ts"), example);
cpSync(`${root}examples/fashion`, join(project, "public"), { recursive: true });
const run = (program, ...args) => execFileSync(program, args, { cwd: project, encoding: "utf8" });
run("npm", "install", "--offline", `${root}build/web/penlight-${version}.tgz`);

async function classifies(url) {
  const page = await browser.newPage();
  await page.goto(url);
  await page.getByText("Ankle boot").waitFor({ timeout: 60_000 });
  await page.close();
}

test("has the runtime's version", () => {
  assert.equal(version, /project\(penlight VERSION (\S+)/.exec(readFileSync(`${root}CMakeLists.txt`, "utf8"))[1]);
});

test("its types pass a strict check", () => {
  writeFileSync(join(project, "tasks.ts"), 'export * from "penlight/tasks";');
  const tsc = `${root}bindings/web/node_modules/.bin/tsc`;
  assert.equal(
    run(tsc, "--strict", "--noEmit", "--target", "es2022", "--module", "preserve", "main.ts", "tasks.ts"),
    "",
  );
});

test("classifies the demo's picture in Vite's development server", async (context) => {
  const server = await createServer({ root: project, logLevel: "error", server: { host: "127.0.0.1", port: 0 } });
  context.after(() => server.close());
  await classifies((await server.listen()).resolvedUrls.local[0]);
});

test("and in what Vite builds, which downloads at most 1.5 MB", async (context) => {
  await build({ root: project, logLevel: "error" });
  const site = await serve(join(project, "dist"), { isolated: true });
  context.after(() => site.close());
  await classifies(`${site.url}/`);
  assert.deepEqual(
    readdirSync(join(project, "dist/assets")).filter((name) => name.includes("tasks")),
    [],
  );
  const code = [...new Set(site.requested)].filter((path) => path.startsWith("/assets/"));
  const bytes = code.reduce((sum, path) => sum + gzipSync(readFileSync(join(project, "dist", path))).length, 0);
  assert.ok(bytes > 1e5 && bytes <= 1.5e6, `it downloads ${bytes} bytes`);
});
