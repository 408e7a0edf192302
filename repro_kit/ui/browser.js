// The browser's half of browser.py.

const USER_TAKES_OVER = ["wheel", "keydown", "pointerdown", "input"];
const WIDTH_WORTH_A_REDRAW = 30; // pixels, which is more than a scroll bar

// After a reload JupyterLab no longer updates an ordinary output, though widgets reconnect. Setting the
// output is what it would have done itself, and that marks the notebook as unsaved.
async function updateSavedOutput(model) {
  const notebook = model.widget_manager?.context;
  if (!notebook) return; // another front end
  await notebook.ready;
  const newest = model.get("output");
  const ours = newest.metadata?.repro_kit;
  if (!ours) return;
  for (const { outputs } of notebook.model.cells) {
    for (let at = 0; at < (outputs?.length ?? 0); at++) {
      const theirs = outputs.get(at).metadata.repro_kit;
      if (theirs?.panel === ours.panel && theirs.time < ours.time) outputs.set(at, newest);
    }
  }
}

function tellWidth(model, element) {
  const width = element.offsetWidth;
  if (width && Math.abs(width - model.get("width")) >= WIDTH_WORTH_A_REDRAW) {
    model.set("width", width);
    model.save_changes();
  }
}

// By as little as shows the answer's end, and never so far that its start leaves the screen.
// It goes back only where the user has not scrolled: Run All jumps to the last cell, past the answer.
function scrollToAnswer(panel, scroller, mayGoBack) {
  const screen = scroller.getBoundingClientRect();
  const whole = panel.getBoundingClientRect();
  const answer = panel.querySelector(".repro-answer").getBoundingClientRect();
  const isInSight = whole.top < screen.bottom && whole.bottom > screen.top;
  const by = Math.min(answer.bottom - screen.bottom, answer.top - screen.top);
  const isPassed = mayGoBack && answer.top < screen.top;
  if ((isInSight && by > 0) || isPassed) scroller.scrollBy(0, by);
}

function initialize({ model }) {
  model.on("change:output", () => updateSavedOutput(model));
  updateSavedOutput(model); // for work that ended while the tab was closed
}

function render({ model, el }) {
  const listening = new AbortController();
  let follows = model.get("is_working") ? "if alone" : "no"; // Run All may have started several panels
  let isUntouched = true;
  const letGo = () => {
    follows = "no";
    isUntouched = false;
  };
  model.on("change:is_working", () => {
    if (model.get("is_working")) follows = "yes";
  });
  for (const name of USER_TAKES_OVER) {
    const options = { capture: true, passive: true, signal: listening.signal };
    document.addEventListener(name, letGo, options);
  }

  const sizes = new ResizeObserver(() => {
    const panel = el.closest(".repro-live");
    const scroller = el.closest(".jp-WindowedPanel-outer");
    tellWidth(model, el);
    if (!panel || !scroller) return;
    const isAlone = scroller.querySelectorAll(".repro-live").length === 1;
    if (follows === "yes" || (follows === "if alone" && isAlone)) scrollToAnswer(panel, scroller, isUntouched && isAlone);
  });
  sizes.observe(el); // which panel.css stretches over the whole panel
  return () => {
    sizes.disconnect();
    listening.abort();
  };
}

export default { initialize, render };
