import type { LanguageModel, Message } from "penlight/tasks";

import { counted, element, find, messageOf, part, swapButtons } from "./dom.js";

const question = find("question", HTMLInputElement);

const endings = {
  finished: "",
  cancelled: "Stopped. ",
  max_tokens: "The answer was cut off. ",
  context_full: "The model's context is full. ",
};

export function showChat(name: string, model: LanguageModel, replaced: AbortSignal): void {
  let messages: Message[] = [];
  let answering: AbortController | undefined;

  function report(status: string, error = ""): void {
    part("chat-status").textContent = status;
    part("chat-error").textContent = error;
    part("messages").ariaBusy = String(answering !== undefined);
    if (answering) swapButtons(part("stop-answer"), part("send"));
    else swapButtons(part("send"), part("stop-answer"));
  }

  function startAgain(): void {
    answering?.abort();
    answering = undefined;
    messages = [];
    part("messages").replaceChildren();
    report(
      `It keeps ${counted(model.contextLength, "token")} in mind, and runs on ${counted(model.threads, "thread")}.`,
    );
  }

  async function ask(content: string): Promise<void> {
    const own = (answering = new AbortController());
    const asked = [...messages, { role: "user", content }];
    const [said, reply] = [element("p", "user", content), element("p", "assistant")];
    part("messages").append(said, reply);
    report("Answering…");
    const onText = (text: string): void => {
      reply.append(text);
      part("ask").scrollIntoView({ block: "nearest" });
    };
    try {
      const answer = await model.chat(asked, { signal: own.signal, dropOldestTurns: true, onText });
      if (answering !== own) return;
      answering = undefined;
      messages = [...asked, { role: "assistant", content: answer.text }];
      const speed = `${counted(answer.ids.length, "token")}, at ${answer.decodeTokensPerSecond.toFixed(1)} a second.`;
      report(endings[answer.stop] + speed);
    } catch (error) {
      if (answering !== own) return;
      answering = undefined;
      // So that it can be sent again.
      said.remove();
      reply.remove();
      question.value ||= content;
      report("", own.signal.aborted ? "" : messageOf(error));
    }
  }

  part("chat-title").textContent = `Chat with ${name}`;
  part("ask").onsubmit = (event) => {
    event.preventDefault();
    if (answering) return;
    const content = question.value;
    question.value = "";
    void ask(content);
  };
  part("stop-answer").onclick = () => answering?.abort();
  part("new-chat").onclick = startAgain;
  replaced.addEventListener("abort", startAgain);
  startAgain();
  question.focus();
}
