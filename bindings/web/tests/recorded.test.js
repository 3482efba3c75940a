// The runtime's own fixtures, with PyTorch's recorded results, on both kinds of SIMD.

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";

import { Complex, Float, Module, Tensor } from "penlight";

import { root } from "./support.js";

function toNumber(word) {
  return Number(word.replace("inf", "Infinity"));
}

// The recorded 16-bit floats are exact, so a table finds their bits.
function bitsOf(dtype) {
  const all = new Tensor(
    new Uint16Array(65536).map((_, i) => i),
    undefined,
    { dtype },
  ).toFloat32();
  const table = new Map(Array.from(all, (x, bits) => [x, bits]));
  return (word) => table.get(Math.fround(toNumber(word))) & (word === "0" ? 0 : 0xffff);
}

function readValue(words) {
  const next = () => words.next().value;
  const several = (length, read) => Array.from({ length }, read);
  const kind = next();
  if (kind === "none") return null;
  if (kind === "bool") return next() === "1";
  if (kind === "int") return BigInt(next());
  if (kind === "float") return new Float(toNumber(next()));
  if (kind === "complex") return new Complex(toNumber(next()), toNumber(next()));
  if (kind === "str") return decodeURIComponent(next().slice(1, -1));
  if (kind === "dict") return new Map(several(Number(next()), () => [readValue(words), readValue(words)]));
  if (kind !== "tensor") return several(Number(next()), () => readValue(words));
  const dtype = next();
  const tensor = Tensor.zeros(
    several(Number(next()), () => Number(next())),
    dtype,
  );
  const convert = dtype === "int64" ? (word) => BigInt(Number(word)) : /float16/.test(dtype) ? bitsOf(dtype) : toNumber;
  tensor.data.forEach((_, i) => (tensor.data[i] = convert(next())));
  return tensor;
}

// The tolerances are those of tests/support/model_fixture.cpp.
function assertClose(got, expected, tolerance) {
  const largest = Array.from(expected).reduce(
    (most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most),
    0,
  );
  expected.forEach((x, i) => {
    assert.ok(Object.is(got[i], x) || Math.abs(got[i] - x) <= tolerance * largest, `${got[i]} is not ${x}, at ${i}`);
  });
}

function assertSame(got, expected) {
  if (expected instanceof Tensor) {
    assert.equal(String(got.quantization ? new Tensor(got.toFloat32(), got.shape) : got), String(expected));
    if (/float|complex/.test(expected.dtype)) assertClose(got.toFloat32(), expected.toFloat32(), 2e-5);
    else assert.deepEqual(got.data, expected.data);
  } else if (expected instanceof Float) {
    assertClose([got], [expected.value], 1e-14);
  } else if (expected instanceof Complex) {
    assertClose([got.real, got.imaginary], [expected.real, expected.imaginary], 1e-14);
  } else if (expected instanceof Map) {
    assertSame([...got], [...expected]);
  } else if (Array.isArray(expected)) {
    assert.equal(got.length, expected.length);
    expected.forEach((item, i) => assertSame(got[i], item));
  } else {
    assert.equal(typeof expected === "bigint" ? BigInt(got) : got, expected);
  }
}

for (const folder of ["torchscript", "quantized", "engine", "tasks/forms"]) {
  const path = `${root}tests/fixtures/${folder}`;
  for (const file of readdirSync(path).filter((name) => /\.(pt|ptl|pt2|pte)$/.test(name))) {
    const calls = `${path}/${file.replace(/\w+$/, "calls")}`;
    for (const relaxedSimd of existsSync(calls) ? [true, false] : []) {
      test(`${folder}/${file}, ${relaxedSimd ? "with" : "without"} relaxed SIMD`, async () => {
        const module = await Module.load(`${path}/${file}`, { relaxedSimd, threads: 1 });
        assert.equal(module.relaxedSimd, relaxedSimd);
        for (const line of readFileSync(calls, "utf8").trimEnd().split("\n")) {
          const words = line.split(" ").values();
          const [method, args, outcome, expected] = [
            words.next().value,
            readValue(words),
            words.next().value,
            readValue(words),
          ];
          const call = module.call(method, args);
          if (outcome === "raises") await assert.rejects(call, (error) => error.message.includes(expected));
          else assertSame(await call, expected);
        }
        await module.close();
      });
    }
  }
}
