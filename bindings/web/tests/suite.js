// What the package must do in Node and in a browser alike. The expected numbers are PyTorch's, from the fixtures.

function equal(got, expected) {
  const spell = (value) =>
    JSON.stringify(value, (_, x) =>
      typeof x === "bigint" ? `${x}n` : x instanceof Map || ArrayBuffer.isView(x) ? [...x] : x,
    );
  if (spell(got) !== spell(expected)) throw new Error(`got ${spell(got)}, expected ${spell(expected)}`);
}

function near(got, expected) {
  equal(
    Array.from(got, (x, i) => (Math.abs(x - expected[i]) < 2e-6 ? expected[i] : x)),
    expected,
  );
}

async function fails(code, words, attempt) {
  const error = await (async () => attempt())().then(
    () => new Error("it did not fail"),
    (error) => error,
  );
  if (error.code !== code || !error.message.includes(words)) {
    throw new Error(`expected ${code} with "${words}", got ${error.code}: ${error.message}`, { cause: error });
  }
  return error;
}

/** `site` serves the checkout. */
export function suite({ Complex, Float, Module, PenlightError, pictureToTensor, Tensor }, tasks, site, threads) {
  const fixtures = `${site}/tests/fixtures`;
  const model = `${fixtures}/api/bindings.pt`;
  const bytesOf = async (url) => new Uint8Array(await (await fetch(url)).arrayBuffer());
  const input = () => new Tensor(Float32Array.of(1, 2, 3, 4, 0, -4), [2, 3]);
  const scores = [0.531209409, 0.46879065, 0.999447167, 0.000552778598];
  const forever = 2n ** 62n;
  const using = (load, body) => async () => {
    const opened = await load();
    await body(opened).finally(() => opened.close());
  };
  const withModule = (body) => using(() => Module.load(model), body);

  const tokenizer = ["tokenizer.json", "tokenizer_config.json"];
  const folder = (name, files) => Object.fromEntries(files.map((file) => [file, `${fixtures}/tasks/${name}/${file}`]));
  const chat = Object.values(
    folder("chat", ["model.pt2", "chat_template.jinja", "generation_config.json", ...tokenizer]),
  );
  const withChat = (body) => using(() => tasks.LanguageModel.load(chat), body);
  const said = (content) => [{ role: "user", content }];
  // Thousands of tokens, so that the answer is still going when its first piece arrives.
  const endless = { temperature: 0, jsonSchema: { type: "array", minItems: 4000, items: { const: 7 } } };

  return {
    "gives PyTorch's results": withModule(async (module) => {
      near((await module.forward([input()])).data, scores);
      near((await module.forward([input(), 1])).data, scores);
      const [results, ...rest] = await module.call("nested", [{ x: input() }, [7, [1.5, -2]], "\ufeffcafé 🐈", null]);
      near(results.get("logits")[0].data, [0.875, 0.75, 2, -5.5]);
      equal(results.get("best")[0].data, [0n, 0n]);
      equal(rest, [[8, [3, -4]], "\ufeffcafé 🐈!", true, null]);
    }),

    "passes each kind of value there and back": withModule(async (module) => {
      const echo = (value) => module.call("echo", [value]);
      const values = [null, true, -3, 0.5, 2n ** 62n, 1e300, "a\0b", new Complex(1, -2), new Map([[4, [[]]]])];
      equal(await echo(values), values);
      equal([await echo(new Float(2)), Object.is(await echo(-0), -0)], [2, true]);
      const halves = new Tensor(Uint16Array.of(0x3c00, 0xc100, 1, 0x7bff), [2, 2], { dtype: "float16" });
      equal(await echo(halves), halves);
      equal(halves.toFloat32(), [1, -2.5, 2 ** -24, 65504]);
      equal(String(await echo(Tensor.zeros([0, 2], "complex64"))), "complex64[0,2]");
      const view = new Int16Array(Int16Array.of(9, 1, 2, 3, 4).buffer, 2);
      equal((await echo(new Tensor(view, [2, 2], { strides: [1, 2] }))).data, [1, 3, 2, 4]);
      const quantized = await module.call("quantize", [input()]);
      equal([quantized.quantization, quantized.toFloat32()], [{ scale: 0.5, zeroPoint: 10 }, input().data]);
      equal((await module.call("dequantize", [quantized])).data, input().data);
    }),

    "takes arguments as they are at the call, and shows what the model wrote": withModule(async (module) => {
      const frame = input();
      const calls = [module.call("spin", [1000]), module.forward([frame])];
      frame.data.fill(3);
      near((await Promise.all(calls))[1].data, scores);
      equal(frame.data[0], 3);
      await module.call("double_in_place", [frame]);
      equal(frame.data, [6, 6, 6, 6, 6, 6]);
    }),

    async "loads from bytes, a blob and a compressed download, with progress"() {
      const bytes = await bytesOf(model);
      const padded = new Uint8Array(bytes.length + 1);
      padded.set(bytes, 1);
      const gzipped = `${site}/gzipped/tests/fixtures/api/bindings.pt`;
      for (const source of [
        bytes.buffer,
        padded.subarray(1),
        new File([bytes], "my model?.pt"),
        new URL(model),
        gzipped,
      ]) {
        let progress;
        const module = await Module.load(source, { onProgress: (each) => (progress = each) });
        near((await module.forward([input()])).data, scores);
        equal(progress, { loaded: bytes.length, total: source === gzipped ? undefined : bytes.length });
        await module.close();
      }
    },

    "tells what a model holds": withModule(async (module) => {
      equal(new TextDecoder().decode(module.info.extraFiles.get("labels.txt")), "cat\ndog\n");
      const { name, type, defaultValue } = module.info.methods.find((each) => each.name === "forward").parameters[1];
      equal([name, type, defaultValue, await module.exampleArguments()], ["scale", "float", "1.0", null]);
      equal((await module.profile("forward", [input()]))[0].layer, "layer");
      const stem = `${fixtures}/executorch/external`;
      const program = await Module.load(`${stem}.pte`, { dataFiles: [`${stem}.ptd`] });
      const { dtype, shape } = program.info.methods[0].parameters[0];
      equal([dtype, shape, String(await program.exampleArguments())], ["float32", [1, 3, 4, 4], "float32[1,3,4,4]"]);
      await program.close();
    }),

    "has sessions, each closed on its own": withModule(async (module) => {
      await module.call("count");
      const opening = [module.newSession(), module.fork()];
      const last = module.call("count");
      module[Symbol.dispose]();
      const [fresh, copy] = await Promise.all(opening);
      equal([await last, await fresh.call("count"), await copy.call("count")], [2, 1, 2]);
      await fails("closed", "closed", () => module.call("count"));
      await fresh[Symbol.asyncDispose]();
      await copy.reset();
      equal(await copy.call("count"), 1);
      await copy.close();
    }),

    async "has modes and seeds"() {
      const module = await Module.load(`${fixtures}/api/training_mode.pt`, { eval: true });
      near((await module.forward([input()])).data, [-0.572064281, -0.664647043, -0.748737097, -0.266277999]);
      equal([await module.isTraining(), await module.train(), await module.isTraining()], [false, null, true]);
      const noise = await Module.load(`${fixtures}/api/noise.pt`);
      await noise.seed(42);
      near((await noise.forward([3])).data, [0.882269263, 0.915003955, 0.38286376]);
      await Promise.all([module.close(), noise.close()]);
    },

    async "uses threads where it can, with the same results"() {
      const results = [];
      const batch = new Tensor(
        new Float32Array(64 * 784).map((_, i) => Math.sin(i)),
        [64, 1, 28, 28],
      );
      for (const wanted of [1, 2]) {
        const module = await Module.load(`${site}/examples/fashion/model.pt`, { threads: wanted });
        equal(module.threads, Math.min(wanted, threads));
        results.push((await module.forward([batch])).data);
        await module.close();
      }
      equal(results[0], results[1]);
    },

    "stops a call, running or waiting, while the page goes on": withModule(async (module) => {
      const running = new AbortController();
      const spinning = module.call("spin", [forever], { signal: running.signal });
      // A timer fires only if the call is elsewhere.
      await fails("cancelled", "cancelled", () => module.call("count", [], { signal: AbortSignal.timeout(150) }));
      running.abort("enough");
      equal((await fails("cancelled", "cancelled", () => spinning)).cause, "enough");
      equal(await module.call("count", [], { signal: new AbortController().signal }), 1);
    }),

    async "stops a load"() {
      const stop = new AbortController();
      const options = { signal: stop.signal, onProgress: () => stop.abort() };
      await fails("cancelled", "cancelled", () => Module.load(`${site}/stalled`, options));
    },

    async "names the cause of a failed load"() {
      const damaged = (await bytesOf(model)).subarray(0, 2000);
      const error = await fails("invalidModel", "truncated", () => Module.load(damaged));
      equal(error instanceof PenlightError, true);
      await fails("invalidModel", "no known format", () => Module.load(`${fixtures}/api/bindings.calls`));
      await fails("invalidModel", "HTML", () => Module.load(`${site}/blank`));
      await fails("invalidModel", "empty", () => Module.load(new Blob()));
      await fails("unsupported", "warp", () => Module.load(`${fixtures}/api/foreign.pt`));
      await fails("io", "absent.pt: the server said 404", () => Module.load(`${site}/absent.pt?token=secret`));
      await fails("io", "cut", () => Module.load(`${site}/cut`));
      await fails("outOfMemory", "it has 3.0 GiB", () => Module.load(`${site}/huge`));
      await fails("invalidArgument", "a URL, a File or bytes", () => Module.load(undefined));
      await fails("invalidArgument", "is not a URL", () => Module.load("http://["));
      await fails("invalidArgument", "int3", () => Module.load(model, { quantize: "int3" }));
      await fails("invalidArgument", "no limit speed", () => Module.load(model, { limits: { speed: 1 } }));
    },

    "names the cause of a failed call, and goes on": withModule(async (module) => {
      const loop = [];
      loop.push(loop);
      await fails("invalidArgument", "[1,4]", () => module.forward([Tensor.zeros([1, 4])]));
      await fails("raised", "not today", () => module.call("complain", ["not today"]));
      await fails("invalidArgument", "new Tensor", () => module.forward([new Float32Array(3)]));
      await fails("invalidArgument", "in an array", () => module.forward(input()));
      await fails("invalidArgument", "holds itself", () => module.forward(loop));
      await fails("invalidArgument", "64 bits", () => module.call("spin", [2n ** 63n]));
      await fails("invalidArgument", "name", () => module.call(undefined));
      await fails("invalidArgument", "has 7 elements", () => new Tensor(new Float32Array(6), [7]));
      await fails("invalidArgument", "typed array", () => new Tensor([1, 2]));
      near((await module.forward([input()])).data, scores);
    }),

    async "outlives running out of memory"() {
      // Past Penlight's own limit, so that it is the browser that refuses.
      const noise = await Module.load(`${fixtures}/api/noise.pt`, { limits: { memory_bytes: 2 ** 40 } });
      await fails("outOfMemory", "cannot allocate", () => noise.forward([2 ** 30]));
      equal(String(await noise.forward([2])), "float32[2]");
      await noise.close();
    },

    async "has flat memory over 1,000 calls and 100 sessions"() {
      const module = await Module.load(`${site}/examples/fashion/model.pt`);
      const batch = Tensor.zeros([8, 1, 28, 28]);
      const work = async (rounds) => {
        for (let i = 0; i < rounds; ++i) {
          const session = await module.fork();
          for (let k = 0; k < 10; ++k) await session.forward([batch], { signal: new AbortController().signal });
          await fails("invalidArgument", "too many", () => session.forward([batch, batch]));
          await session.close();
        }
        return module.memoryBytes();
      };
      const before = await work(2);
      equal(await work(100), before);
      await module.close();
    },

    "makes a tensor of a picture"() {
      const pixels = { data: Uint8ClampedArray.of(255, 0, 51, 0, 10, 200, 30, 255), width: 2, height: 1 };
      const colours = pictureToTensor(pixels, { mean: [0], std: [0.5] });
      equal(colours.shape, [1, 3, 1, 2]);
      near(colours.data, [2, 20 / 255, 0, 400 / 255, 0.4, 60 / 255]);
      near(pictureToTensor(pixels, { grey: true }).data, [82 / 255, 124 / 255]);
    },

    "chats, in other scripts too": withChat(async (model) => {
      const parts = [];
      const { text, stop } = await model.chat(said("Привет 👋"), { onText: (part) => parts.push(part) });
      equal([text, parts.join(""), parts.length > 3, stop], ["你好 🌍, Ελένη!", text, true, "finished"]);
      const session = await model.newSession();
      equal((await session.chat(said("Count"), { stopStrings: [" four"] })).text, "one two three");
      await session.close();
      await fails("invalidArgument", "max_token", () => model.chat(said("Hi"), { maxToken: 3 }));
    }),

    "stops in the middle of an answer": withChat(async (model) => {
      const stop = new AbortController();
      const answer = await model.chat(said("Count"), { ...endless, signal: stop.signal, onText: () => stop.abort() });
      equal([answer.stop, answer.ids.length > 0], ["cancelled", true]);
      await fails(undefined, "JSON", () => model.chat(said("Count"), { ...endless, onText: () => JSON.parse("{") }));
      equal((await model.chat(said("Hi"))).text, "Hello! How are you?");
    }),

    async transcribes() {
      const whisper = await tasks.SpeechRecognizer.load(
        folder("speech", ["model.pt2", "generation_config.json", ...tokenizer]),
      );
      const samples = new Float32Array(44100).map((_, i) => 0.3 * Math.sin((2 * Math.PI * 2000 * (i >> 1)) / 22050));
      const sound = { samples, sampleRate: 22050, channels: 2 };
      const { text, language } = await whisper.transcribe(sound);
      const segments = [];
      await whisper.transcribe(sound, { translate: true, onSegment: (segment) => segments.push(segment) });
      equal([text, language, segments], ["höher 🎵", "de", [{ start: 0, end: 1, text: " higher" }]]);
      await whisper.close();
    },

    async "embeds and tokenizes"() {
      const settings = ["modules", "config", "sentence_bert_config", "config_sentence_transformers"];
      const layers = ["1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors"];
      const files = folder("embedding", [
        "model.pt2",
        ...settings.map((name) => `${name}.json`),
        ...layers,
        ...tokenizer,
      ]);
      const expected = await (await fetch(`${fixtures}/tasks/embedding/expected.json`)).json();
      const embedder = await tasks.TextEmbedder.load(files, { relaxedSimd: false });
      const vectors = await embedder.embed(expected.texts);
      expected.vectors.forEach((vector, i) => near(vectors[i], vector));
      await fails("invalidArgument", "named config.json", () => tasks.TextEmbedder.load(Object.values(files)));
      const words = await tasks.Tokenizer.load(folder("chat", tokenizer));
      equal(await words.decode(await words.encode("Hi 👋")), "Hi 👋");
      await Promise.all([embedder.close(), words.close()]);
    },
  };
}
