// Removing a model or a run, after confirmation.

import { fetchJson } from "./api.js";
import { getElement, setText } from "./dom.js";
import { formatCount, formatSize } from "./format.js";

const dialog = getElement("removal-dialog");

/** Ask whether to remove the run `name`, whose URL is `runPath`. Return whether it was removed. */
export async function removeAfterConfirmation(name, runPath) {
  const { size, kept_count: keptCount } = await fetchJson(`${runPath}/removal`);
  let description = `This deletes ${formatSize(size)} from the disk, and cannot be undone.`;
  if (keptCount) description += ` It keeps ${formatCount(keptCount, "other file")} in its folder.`;
  setText("removal-heading", `Remove “${name}”?`);
  setText("removal-description", description);

  dialog.returnValue = "";
  dialog.showModal();
  await new Promise(resolve => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "remove") return false;
  await fetchJson(runPath, { method: "DELETE" });
  return true;
}

for (const button of dialog.querySelectorAll("button")) {
  button.onclick = () => dialog.close(button.value);
}
