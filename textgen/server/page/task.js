// Asynchronous work of which only the most recent run matters.

import { setText } from "./dom.js";

/** Starting a run aborts the previous one, which also cancels its work on the server. */
export class RestartableTask {
  #run;
  #errorElementId;
  #onSettled;
  #controller;

  /**
   * @param run An async function that takes an AbortSignal.
   * @param errorElementId The element that shows a failure, and is cleared on success.
   * @param onSettled Called when `run` returns, or with the error if it fails without an abort.
   */
  constructor(run, { errorElementId, onSettled = () => {} }) {
    this.#run = run;
    this.#errorElementId = errorElementId;
    this.#onSettled = onSettled;
  }

  /** Run after `delayMs`, which debounces repeated calls. */
  async start(delayMs = 0) {
    this.cancel();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    if (delayMs) await new Promise(resolve => setTimeout(resolve, delayMs));
    if (signal.aborted) return;
    try {
      await this.#run(signal);
    } catch (error) {
      if (signal.aborted) return;
      setText(this.#errorElementId, error.message);
      this.#onSettled(error);
      return;
    }
    setText(this.#errorElementId, "");
    this.#onSettled();
  }

  cancel() {
    this.#controller?.abort();
  }
}
