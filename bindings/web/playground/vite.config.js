import { defineConfig } from "vite";

// With these the page is cross-origin isolated, and so gets threads.
const isolation = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

export default defineConfig({
  base: "./",
  build: { outDir: "../../../build/web/playground", emptyOutDir: true, assetsInlineLimit: 0 },
  preview: { host: "127.0.0.1", headers: isolation },
});
