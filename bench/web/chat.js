// Usage: chat.js FOLDER
//
// Chats with that language model in the playground, as a person would, and stops one answer in the middle.

import { launchChromium, serve } from "../../bindings/web/tests/support.js";

const browser = await launchChromium();
for (const isolated of [false, true]) {
  const site = await serve("build/web/playground", { isolated });
  const page = await browser.newPage();
  page.setDefaultTimeout(120_000);
  const status = (text) => page.locator("#chat-status").getByText(text).innerText();
  const ask = async (text) => {
    await page.click("#new-chat");
    await page.fill("#question", text);
    await page.keyboard.press("Enter");
  };
  await page.goto(`${site.url}/`);
  await page.locator("#chart table").waitFor();
  await page.setInputFiles("#model-folder", process.argv[2]);
  console.log(`\n${isolated ? "With" : "Without"} isolation. ${await status("thread")}`);

  // The first answer also warms the browser's compiler.
  await ask("Write a long story about a lighthouse.");
  await page.waitForFunction(() => document.querySelector(".assistant").textContent.length > 200);
  const start = performance.now();
  await page.dispatchEvent("#stop-answer", "click");
  await page.waitForFunction(() => document.querySelector("#chat-status").textContent.startsWith("Stopped"));
  console.log(`Stop took ${(performance.now() - start).toFixed(0)} ms.`);

  for (let i = 0; i < 3; ++i) {
    await ask("Why is the sky blue?");
    console.log(await status("a second"));
  }
  console.log(await page.locator(".assistant").innerText());
  await page.close();
  await site.close();
}
await browser.close();
