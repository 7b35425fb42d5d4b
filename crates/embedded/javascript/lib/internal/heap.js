// A set of timers that knows its earliest, by `rank` and then by order of arrival.

const precedes = (a, b) => (a.rank - b.rank || a.arrival - b.arrival) < 0;

module.exports = class Heap {
  #items = [];
  #arrivals = 0;

  get first() {
    return this.#items[0];
  }

  add(item) {
    item.arrival = ++this.#arrivals;
    this.#place(item, this.#items.push(item) - 1);
    return this;
  }

  delete(item) {
    const last = this.#items.pop();
    if (last !== item) this.#place(last, item.position);
  }

  // Fills the gap at `at`, after moving it up or down to where `item` belongs.
  #place(item, at) {
    const items = this.#items;
    const fillFrom = (other) => {
      (items[at] = items[other]).position = at;
      at = other;
    };
    while (at > 0 && precedes(item, items[(at - 1) >> 1])) fillFrom((at - 1) >> 1);
    for (let child; (child = at * 2 + 1) < items.length; fillFrom(child)) {
      if (child + 1 < items.length && precedes(items[child + 1], items[child])) child++;
      if (!precedes(items[child], item)) break;
    }
    (items[at] = item).position = at;
  }
};
