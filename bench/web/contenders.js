// In the page. Each contender loads a model, and gives a function that makes one call and returns its first result.

const arrays = { float32: Float32Array, int64: BigInt64Array };

async function read(model, file, dtype) {
  return new arrays[dtype](await (await fetch(`/build/bench/${model.name}/${file}`)).arrayBuffer());
}

const loaders = {
  async penlight(model, threads, inputs, relaxedSimd) {
    const { Module, Tensor } = await import("/bindings/web/dist/index.js");
    const module = await Module.load(`/build/bench/${model.name}/model.pt`, { threads, relaxedSimd });
    const args = inputs.map((data, i) => new Tensor(data, model.inputs[i].shape));
    return async () => (await module.forward(args)).data;
  },

  // On the page's own thread, which spares it the messages that Penlight pays for.
  async onnx(model, threads, inputs) {
    const ort = await import("./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs");
    ort.env.wasm.numThreads = threads;
    const session = await ort.InferenceSession.create(`/build/bench/${model.name}/model.onnx`);
    const feeds = Object.fromEntries(
      model.inputs.map(({ dtype, shape }, i) => [`in${i}`, new ort.Tensor(dtype, inputs[i], shape)]),
    );
    return async () => (await session.run(feeds))[session.outputNames[0]].data;
  },
};

let call;

/** The median of the calls in so long, or of one. */
export async function turn(milliseconds) {
  const times = [];
  for (const end = performance.now() + milliseconds; performance.now() < end;) {
    const start = performance.now();
    await call();
    times.push(performance.now() - start);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

/** Returns the result's error, over the norm of PyTorch's. */
export async function load(contender, model, threads, relaxedSimd) {
  const inputs = await Promise.all(model.inputs.map(({ file, dtype }) => read(model, file, dtype)));
  call = await loaders[contender](model, threads, inputs, relaxedSimd);
  const [got, expected] = [await call(), await read(model, "expected.bin", "float32")];
  // The browser compiles hot functions again, with its optimiser.
  await turn(1000);
  const norm = (numbers) => Math.sqrt(numbers.reduce((sum, x) => sum + x * x, 0));
  return norm(expected.map((x, i) => x - got[i])) / norm(expected);
}
