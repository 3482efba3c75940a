// Opening a model, and choosing what the page shows for it. A load that fails leaves the model before it in place.

import { Module, type Progress, type Source } from "penlight";

import { showAbout } from "./about.js";
import { showChat } from "./chat.js";
import { find, messageOf, part, sizeInWords } from "./dom.js";
import { onDrop } from "./dropping.js";
import { kindOfInput } from "./inputs.js";
import { labelsIn, RunForm } from "./run.js";

interface Watching {
  signal: AbortSignal;
  onProgress: (progress: Progress) => void;
}

let loading: AbortController | undefined;
let shown: AbortController | undefined;
let form: RunForm | undefined;

async function withProgress<T>(name: string, load: (watching: Watching) => Promise<T>): Promise<T> {
  loading?.abort();
  const own = (loading = new AbortController());
  const bar = find("progress", HTMLProgressElement);
  const onProgress = ({ loaded, total }: Progress): void => {
    if (total && loaded < total) bar.value = loaded / total;
    else bar.removeAttribute("value");
    bar.title = sizeInWords(loaded);
  };
  part("loading-text").textContent = `Loading ${name}…`;
  part("loading").hidden = false;
  try {
    return await load({ signal: own.signal, onProgress });
  } catch (error) {
    if (error instanceof Error && !error.message.includes(name)) error.message = `${name}: ${error.message}`;
    throw error;
  } finally {
    if (loading === own) part("loading").hidden = true;
  }
}

/** Closes the model before it. The signal tells when this one is replaced in turn. */
function replaceModel(model: { close(): Promise<void> }, sections: string[]): AbortSignal {
  shown?.abort();
  shown = new AbortController();
  shown.signal.addEventListener("abort", () => void model.close());
  form = undefined;
  for (const id of ["run", "timing", "about", "chat"]) part(id).hidden = !sections.includes(id);
  return shown.signal;
}

async function openModule(name: string, source: Source, dataFiles: File[] = []): Promise<RunForm> {
  const module = await withProgress(name, (watching) =>
    Module.load(source, { ...watching, dataFiles, allowUnrunnable: true, eval: true }),
  );
  const replaced = replaceModel(module, ["run", "about"]);
  void showAbout(name, module, replaced);
  return (form = new RunForm(module, replaced));
}

async function openLanguageModel(files: File[]): Promise<void> {
  const name = files[0].webkitRelativePath.split("/")[0] || "the model";
  const model = await withProgress(name, async (watching) => {
    const { LanguageModel } = await import("penlight/tasks");
    return LanguageModel.load(files, watching);
  });
  showChat(name, model, replaceModel(model, ["chat"]));
}

async function openFiles(files: File[]): Promise<void> {
  if (files.some(({ name }) => /^tokenizer\./i.test(name))) return openLanguageModel(files);
  const inputs = files.filter(kindOfInput);
  const labels = files.find(({ name }) => /\.txt$/i.test(name));
  const dataFiles = files.filter(({ name }) => /\.ptd$/i.test(name));
  const others = files.filter((file) => file !== labels && !inputs.includes(file) && !dataFiles.includes(file));
  const models = others.length > 1 ? others.filter(({ name }) => /\.(pt|ptl|pt2|pte)$/i.test(name)) : others;
  if (models.length !== 1 && others.length + dataFiles.length > 0) {
    throw new Error(
      `${models.length > 0 ? "More than one" : "None"} of these is a model file (.pt, .ptl, .pt2 or .pte).`,
    );
  }
  const target = models.length > 0 ? await openModule(models[0].name, models[0], dataFiles) : form;
  if (!target) throw new Error("Open a model that takes tensors first.");
  if (labels) target.labels = labelsIn(new Uint8Array(await labels.arrayBuffer()));
  target.give(inputs);
  if (inputs.length > 0 || models.length === 0) await target.run();
}

async function openDemo(): Promise<void> {
  const fetchFile = async (url: URL, name: string, type: string): Promise<File> =>
    new File([await (await fetch(url)).blob()], name, { type });
  const [demo, picture, labels] = await Promise.all([
    openModule("Fashion-MNIST classifier", new URL("../../../../examples/fashion/model.pt", import.meta.url)),
    fetchFile(new URL("../../../../examples/fashion/picture.png", import.meta.url), "picture.png", "image/png"),
    fetchFile(new URL("../../../../examples/fashion/labels.txt", import.meta.url), "labels.txt", "text/plain"),
  ]);
  if (form !== demo) return;
  demo.readPicturesAs([28, 28], "grey");
  await openFiles([picture, labels]);
}

function attempt(work: Promise<unknown>): void {
  part("load-error").textContent = "";
  work.catch((error: unknown) => {
    const isCancelled = error instanceof Error && "code" in error && error.code === "cancelled";
    if (!isCancelled) part("load-error").textContent = messageOf(error);
  });
}

for (const picker of [find("model-files", HTMLInputElement), find("model-folder", HTMLInputElement)]) {
  picker.onchange = () => {
    const files = [...(picker.files ?? [])];
    picker.value = "";
    if (files.length > 0) attempt(openFiles(files));
  };
}
part("address").onsubmit = (event) => {
  event.preventDefault();
  const url = new URL(find("model-url", HTMLInputElement).value);
  attempt(openModule(url.pathname.split("/").at(-1) ?? "", url));
};
part("cancel-load").onclick = () => loading?.abort();
find("data-licence", HTMLAnchorElement).href = new URL(
  "../../../../examples/fashion/DATA-LICENSE",
  import.meta.url,
).href;
onDrop((files) => attempt(files.then(openFiles)));
attempt(openDemo());
