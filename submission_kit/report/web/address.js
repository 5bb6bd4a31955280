// The whole view is in the page's address, so Back, a reload and a link all show the same.

// The ids of the chosen examples. Back does not undo a choice, so they are carried along.
const chosen = new Set();

const currentAddress = () => new URLSearchParams(location.hash.slice(1));

/** The address after `changes`. An empty value removes its key, and a list repeats it. */
function addressWith(changes) {
  const address = currentAddress();
  // A page number and an open study belong to one list of studies.
  const keepsList = Object.keys(changes).every(key => ["open", "page", "hide"].includes(key));
  const whole = {...(keepsList ? {} : {page: "", open: ""}), ...changes, chosen: [...chosen]};
  for (const [key, values] of Object.entries(whole)) {
    address.delete(key);
    for (const value of [values].flat()) if (value !== "") address.append(key, value);
  }
  return `#${address}`;
}

/** With `replace`, as while typing, Back skips the step. */
function go(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"]("ours", "", addressWith(changes));
  draw();
}

/** Take over the choices in an address that came from outside, and write all of them back. */
function arrive(isFromOutside) {
  if (isFromOutside) currentAddress().getAll("chosen").forEach(id => chosen.add(id));
  go({}, true);
}

const changesOf = anchor => Object.fromEntries(new URLSearchParams(anchor.dataset.go));

function link(tag, changes, ...children) {
  const made = element(tag, {href: addressWith(changes)}, ...children);
  made.dataset.go = new URLSearchParams(changes);
  return made;
}

/** Let a form's controls write to the address. Drawing sets them from it. */
function connect(form) {
  form.onsubmit = event => event.preventDefault();
  form.oninput = ({target}) => {
    const isTyping = target.type === "search" && currentAddress().has(target.name);
    go({[target.name]: target.value}, isTyping);
  };
}
