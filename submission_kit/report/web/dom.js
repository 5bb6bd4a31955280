// Building the document. Users' text is only ever appended as text, and never parsed as HTML.

const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const thousands = number => number.toLocaleString("en-US");
const points = value => (value === null ? "–" : (100 * value).toFixed(2));
const counted = (count, singular, plural) => `${thousands(count)} ${count === 1 ? singular : plural}`;

/** `tag` may carry classes, as in "span.badge". A child that is null or false is left out. */
function element(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = Object.assign(document.createElement(name), properties);
  made.classList.add(...classes);
  made.append(...children.flat(2).filter(child => child !== null && child !== false));
  return made;
}

function runName(system, ...after) {
  const badge = !system.readable && [" ", element("span.badge", {}, "not for reading")];
  return element("span.run", {style: `--run: ${system.colour}`}, system.label, after, badge);
}

/** Fill a menu with [value, text] pairs. Returns `wanted` if it is among them, or else the first. */
function offer(select, options, wanted, isShown = options.length > 1) {
  const chosen = options.some(([value]) => value === wanted) ? wanted : options[0]?.[0];
  // Replacing the options would close a menu that the keyboard is moving through.
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  }
  select.value = chosen;
  select.closest("label").hidden = !isShown;
  return chosen;
}

/** Draw the pager, and return the items of the page that the address names. */
function paged(pager, items, size, wanted) {
  const last = Math.max(1, Math.ceil(items.length / size));
  const page = Math.min(Math.max(1, parseInt(wanted) || 1), last);
  const start = (page - 1) * size, shown = items.slice(start, start + size);
  const step = (text, to) => element("button", {
    id: `${pager.parentElement.id}-${text}`,
    disabled: to < 1 || to > last,
    onclick: () => { go({page: to}); pager.parentElement.scrollIntoView(); },
  }, text);
  const place = `${thousands(start + 1)}–${thousands(start + shown.length)} of ${thousands(items.length)}`;
  pager.replaceChildren(step("Previous", page - 1), place, step("Next", page + 1));
  pager.hidden = last === 1;
  return shown;
}
