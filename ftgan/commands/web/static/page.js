// The page holds the photos, sends them with each request, and shows the HTML that comes back.

const MB = 2 ** 20;
// Room in a request for the form's own lines.
const FORM_BYTES = MB / 10;
const TYPING_PAUSE_MS = 400;
const limits = Object.fromEntries(Object.entries(document.body.dataset).map(([name, text]) => [name, Number(text)]));
const byId = (id) => document.getElementById(id);
const options = byId("options");

let photos = [];
let compared = {};
// For each photo, the last result that came back, and the options that it is for.
const results = new WeakMap();

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const problem = (text) => element("p", { className: "problem", role: "alert" }, text);
const notify = (messages) => byId("notices").replaceChildren(...messages.map(problem));

// Gives a function that empties the output and begins to fill it anew. Whatever was under way for it is cancelled,
// so what it shows is always for the latest photos and options.
function latestOnly(output, fill) {
  let controller = new AbortController();
  return async () => {
    controller.abort();
    const { signal } = (controller = new AbortController());
    const waiting = element("p", { className: "waiting" }, "Working…");
    output.replaceChildren(waiting);
    try {
      await fill((part) => signal.aborted || waiting.before(part), signal);
    } catch {
      if (!signal.aborted) waiting.before(problem("No answer came. Is ftgan serve still running, and the photo still there?"));
    }
    waiting.remove();
  };
}

async function ask(route, files, signal) {
  const body = new FormData();
  for (const file of files) body.append("photo", file);
  const answer = await fetch(route, { method: "POST", body, signal });
  return answer.ok ? element("div", { innerHTML: await answer.text() }) : problem((await answer.json()).error);
}

function query() {
  const { who, refine, ...others } = Object.fromEntries(new FormData(options));
  const faces = who === "combine" ? { combine: true } : { faces: who };
  return new URLSearchParams({ ...others, ...faces, refine: Boolean(refine) }).toString();
}

const showResults = latestOnly(byId("results"), async (show, signal) => {
  if (!photos.length) return;
  const route = `page/frontalize?${query()}`;
  if (options.who.value === "combine") {
    show(await ask(route, withinOneRequest(photos, show), signal));
    return;
  }
  for (const photo of photos.toReversed()) {
    if (results.get(photo)?.route !== route) results.set(photo, { route, html: await ask(route, [photo], signal) });
    show(results.get(photo).html);
  }
});

function withinOneRequest(files, show) {
  let room = limits.mostRequestMb * MB - FORM_BYTES;
  return files.filter((file) => {
    if (file.size > room) {
      show(problem(`${file.name} is left out: the photos may have ${limits.mostRequestMb} MB together.`));
      return false;
    }
    room -= file.size;
    return true;
  });
}

const showVerdict = latestOnly(byId("verdict"), async (show, signal) => {
  const { first, second } = compared;
  if (first && second) show(await ask("page/compare", [first, second], signal));
  else if (first || second) show(element("p", {}, `Got ${(first ?? second).name}. Now the other photo.`));
});

function hold(files) {
  photos = files;
  byId("held").replaceChildren(...photos.map(heldItem));
  showResults();
}

function heldItem(photo) {
  const thumbnail = element("img", { src: URL.createObjectURL(photo), alt: "" });
  thumbnail.onload = thumbnail.onerror = () => URL.revokeObjectURL(thumbnail.src);
  const onclick = () => hold(photos.filter((other) => other !== photo));
  return element("li", {}, thumbnail, photo.name, element("button", { ariaLabel: `Remove ${photo.name}`, onclick }, "×"));
}

// Calls `take` with the files that are chosen or dropped, less those that a notice then names.
function acceptFiles(zone, room, whyNoRoom, take) {
  function sift(files, folders) {
    const messages = folders.map((name) => `${name} is a folder. Drop in its photos, or use ftgan frontalize.`);
    const usable = [];
    for (const file of files.filter(({ name }) => !folders.includes(name))) {
      if (file.size > limits.mostPhotoMb * MB) messages.push(`${file.name} is larger than ${limits.mostPhotoMb} MB.`);
      else if (usable.length >= room()) messages.push(`${file.name} is left out: ${whyNoRoom}.`);
      else usable.push(file);
    }
    notify(messages);
    take(usable);
    keepAwake();
  }
  const input = zone.querySelector("input");
  input.onchange = () => {
    sift([...input.files], []);
    input.value = "";
  };
  zone.ondrop = ({ dataTransfer }) => {
    const entries = [...dataTransfer.items].map((item) => item.webkitGetAsEntry());
    sift([...dataTransfer.files], entries.filter((entry) => entry?.isDirectory).map((entry) => entry.name));
  };
}

let forgetting;
function keepAwake() {
  clearTimeout(forgetting);
  forgetting = setTimeout(forgetPhotos, limits.heldMinutes * 60_000);
}

function forgetPhotos() {
  if (!photos.length && !compared.first && !compared.second) return;
  hold([]);
  compared = {};
  showVerdict();
  notify([`For your privacy, the photos were removed after ${limits.heldMinutes} minutes without use.`]);
}

function applyOptions() {
  const radio = (name, value) => options.querySelector(`[name=${name}][value=${value}]`);
  radio("format", "jpg").disabled = options.background.value === "transparent";
  radio("background", "transparent").disabled = options.format.value === "jpg";
  options.refine.disabled = options.method.value === "align";
  const wholePhoto = options.framing.value === "photo";
  radio("framing", "photo").disabled = options.method.value !== "gan";
  options.size.disabled = radio("method", "warp").disabled = radio("method", "align").disabled = wholePhoto;
  showResults();
}

// A slider uncovers the photo as it was, from the left.
byId("results").oninput = ({ target }) => target.closest(".slider").style.setProperty("--uncovered", `${target.value}%`);

acceptFiles(
  byId("photos"),
  () => limits.mostPhotos - photos.length,
  `the page holds ${limits.mostPhotos} photos at most`,
  (files) => hold([...photos, ...files]),
);
for (const which of ["first", "second"]) {
  acceptFiles(byId(which), () => 1, "each side takes one photo", ([file]) => {
    compared[which] = file;
    showVerdict();
  });
}
// A file that is dropped beside a zone would otherwise replace the page.
document.ondragover = document.ondrop = (event) => event.preventDefault();
document.onpointerdown = document.onkeydown = keepAwake;

// A size that is still being typed is no mistake, so it is only used once it is valid, or once the field is left.
let typing;
options.size.oninput = () => {
  clearTimeout(typing);
  if (options.size.validity.valid) typing = setTimeout(applyOptions, TYPING_PAUSE_MS);
};
options.onchange = applyOptions;
options.onsubmit = (event) => event.preventDefault();

const tabs = document.querySelectorAll("[role=tab]");
for (const chosen of tabs) {
  chosen.onclick = () => {
    for (const tab of tabs) {
      tab.ariaSelected = tab === chosen;
      byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
  };
}
