// Selecting files to upload, and downloading files.

import { createElement } from "./dom.js";

const OBJECT_URL_LIFETIME_MS = 60_000;
const EXTENSION_PATTERN = /\.[a-z]\w*(\.(gz|bz2|xz|zst))?$/i;

/** For example, "Dr. Seuss v1.2" for "Dr. Seuss v1.2.txt.gz". */
export function getFileStem(filename) {
  return filename.replace(/^\.+/, "").replace(EXTENSION_PATTERN, "");
}

export function downloadBlob(filename, blob) {
  const link = createElement("a", { href: URL.createObjectURL(blob), download: filename });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), OBJECT_URL_LIFETIME_MS);
}

/**
 * Call `onFiles` with the files that are dropped on `dropzone` or selected with its buttons.
 * The name of a file in a directory is its relative path.
 */
export function initDropzone(dropzone, onFiles) {
  const input = dropzone.querySelector("[type=file]");
  for (const button of dropzone.querySelectorAll("[data-file-picker]")) {
    button.onclick = () => {
      input.webkitdirectory = button.dataset.filePicker === "directory";
      input.click();
    };
  }
  input.onchange = () => {
    const files = [...input.files].map(file =>
      new File([file], file.webkitRelativePath || file.name));
    if (files.length) onFiles(files);
    input.value = "";
  };
  dropzone.ondragover = () => dropzone.classList.add("drag-over");
  dropzone.ondragleave = () => dropzone.classList.remove("drag-over");
  dropzone.ondrop = async ({ dataTransfer }) => {
    dropzone.classList.remove("drag-over");
    const items = [...dataTransfer.items].filter(item => item.kind === "file");
    const filesPerItem = await Promise.all(items.map(listDroppedFiles));
    const files = filesPerItem.flat();
    if (files.length) onFiles(files);
  };
}

function listDroppedFiles(item) {
  const entry = item.webkitGetAsEntry();
  return entry?.isDirectory ? listFilesRecursively(entry) : [item.getAsFile()];
}

async function listFilesRecursively(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    const relativePath = entry.fullPath.slice("/".length);
    return [new File([file], relativePath)];
  }
  const reader = entry.createReader();
  const files = [];
  while (true) { // readEntries returns one batch at a time
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return files;
    const filesPerEntry = await Promise.all(entries.map(listFilesRecursively));
    files.push(...filesPerEntry.flat());
  }
}
