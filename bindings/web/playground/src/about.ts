// What the command line's `inspect` and `check` say.

import { type MethodInfo, type Module, PenlightError, type Value } from "penlight";

import { counted, element, messageOf, part, sizeInWords } from "./dom.js";
import { tensorsIn } from "./result.js";

const longestCheck = 10_000;

export function isBlocked(method: MethodInfo): boolean {
  return method.obstacles.some((obstacle) => obstacle.isCertain);
}

function signatureOf({ name, parameters, resultType }: MethodInfo): string {
  const spelled = parameters.map(
    (each) => `${each.name}: ${each.declared || each.type}${each.defaultValue && ` = ${each.defaultValue}`}`,
  );
  return `${name}(${spelled.join(", ")}) -> ${resultType}`;
}

function verdictOf(method: MethodInfo): string {
  if (method.obstacles.length === 0) return "It has everything that it needs.";
  return isBlocked(method) ? "It cannot run:" : "It runs unless a call takes a branch that needs one of these:";
}

function fillWithOnes(args: Value[]): void {
  for (const { data, dtype } of tensorsIn(args)) {
    if (data instanceof BigInt64Array) data.fill(1n);
    else data.fill(dtype === "float16" ? 0x3c00 : dtype === "bfloat16" ? 0x3f80 : 1);
  }
}

// In a session of its own, since a call may change the state.
async function tryOnExamples(module: Module, method: MethodInfo, signal: AbortSignal): Promise<string> {
  const args = isBlocked(method) ? null : await module.exampleArguments(method.name);
  if (!args) return "";
  const session = await module.newSession();
  try {
    const result = await session.call(method.name, args, { signal }).catch(() => undefined);
    if (method.isConstant && typeof result !== "object") return `It gives ${result}.`;
    if (result !== undefined) return "It ran on zeros.";
    // Zeros may be divided by, or select nothing.
    fillWithOnes(args);
    await session.call(method.name, args, { signal });
    return "It ran on ones.";
  } catch (error) {
    if (signal.aborted) return "It was not tried to the end.";
    const verb = error instanceof PenlightError && error.code === "raised" ? "refuses" : "fails on";
    return `It ${verb} zeros and ones; give it a real input to be sure.\n${messageOf(error)}`;
  } finally {
    await session.close();
  }
}

function list(items: string[]): HTMLElement {
  const made = element("ul", "");
  for (const item of items) made.append(element("li", "", item));
  return made;
}

function methodView(method: MethodInfo, trial: HTMLElement): HTMLElement {
  const obstacles = method.obstacles.map(({ cause, hint, layers, isCertain }) => {
    const users = layers.map((layer) => layer || "the root module").join(", ");
    return `${cause}. Used by ${users}${isCertain ? "" : ", on a branch"}.${hint && ` Hint: ${hint}`}`;
  });
  const verdict = element("p", isBlocked(method) ? "error" : "", verdictOf(method), " ", trial);
  return element("div", "", element("code", "", signatureOf(method)), verdict, list(obstacles));
}

export async function showAbout(name: string, module: Module, replaced: AbortSignal): Promise<void> {
  const { format, weightBytes, methods, operators, extraFiles, warnings } = module.info;
  const missing = operators.filter((each) => !each.supported).length;
  const trials = methods.map(() => element("span", ""));
  const excerpts = [...extraFiles].map(
    ([file, bytes]) => `${file}, ${sizeInWords(bytes.length)}: ${new TextDecoder().decode(bytes.subarray(0, 200))}`,
  );
  const details = (summary: string, items: string[]): HTMLElement =>
    element("details", "", element("summary", "", summary), list(items));
  part("about").replaceChildren(
    element("h2", "", name),
    element("p", "", `${format}. ${sizeInWords(weightBytes)} of weights, on ${counted(module.threads, "thread")}.`),
    ...warnings.map((warning) => element("p", "error", `Warning: ${warning}`)),
    ...methods.map((method, i) => methodView(method, trials[i])),
    details(
      `${counted(operators.length, "operator")}, ${missing ? `${missing} not supported` : "all supported"}`,
      operators.map((each) => each.name + (each.supported ? "" : " (not supported)")),
    ),
    ...(excerpts.length ? [details(counted(excerpts.length, "extra file"), excerpts)] : []),
  );
  const signal = AbortSignal.any([replaced, AbortSignal.timeout(longestCheck)]);
  for (const [i, method] of methods.entries()) {
    trials[i].textContent = await tryOnExamples(module, method, signal).catch(messageOf);
  }
}
