// The ABX test. The number of trials is fixed first: stopping when ahead would void the p-value.

class BlindTest {
  #hear;
  #onEnd;
  #run = null;

  // `hear(index)` plays the track with that one of the `labels`.
  constructor(labels, hear, onEnd) {
    this.#hear = hear;
    this.#onEnd = onEnd;
    ["a", "b"].forEach((side, index) => {
      byId(`abx-${side}`).append(...labels.map((label) => make("option", {}, label)));
      byId(`abx-${side}`).selectedIndex = index;
      byId(`say-${side}`).onclick = () => this.#answer(side);
    });
    for (const key of "abx") byId(`hear-${key}`).onclick = () => this.hear(key);
    byId("abx-start").onclick = () => this.#start();
    byId("abx-start").disabled = false;
    byId("abx-stop").onclick = () => this.#end("Given up. An unfinished test has no result.");
  }

  // Plays "a", "b" or "x", if a test is running.
  hear(key) {
    if (!this.#run) return;
    this.#hear(this.#run[key === "x" ? this.#run.x : key]);
    this.markHeard(key);
    if (key === "x") this.#allowAnswers(true);
  }

  markHeard(key) {
    for (const other of "abx") byId(`hear-${other}`).setAttribute("aria-pressed", other === key);
  }

  #start() {
    const [a, b] = [byId("abx-a").selectedIndex, byId("abx-b").selectedIndex];
    if (a === b) return this.#end("Choose two different tracks.");
    this.#run = { a, b, trials: Number(byId("abx-trials").value), done: 0, right: 0 };
    byId("abx-setup").disabled = true;
    byId("abx-trial").hidden = false;
    this.#nextTrial();
  }

  #nextTrial() {
    const run = this.#run;
    run.x = "ab"[crypto.getRandomValues(new Uint8Array(1))[0] & 1];
    byId("abx-status").textContent = `Trial ${run.done + 1} of ${run.trials}`;
    this.#allowAnswers(false);
    this.hear("a");
  }

  #answer(side) {
    const run = this.#run;
    run.right += side === run.x;
    if (++run.done < run.trials) return this.#nextTrial();
    const chance = chanceOfAtLeast(run.right, run.trials);
    const verdict = chance < 0.05 ? "You can tell them apart." : "That does not show a difference.";
    const odds = `Guessing does as well with p = ${chance.toPrecision(2)}.`;
    this.#end(`${run.right} of ${run.trials} right. ${odds} ${verdict}`);
  }

  #end(message) {
    this.#run = null;
    byId("abx-setup").disabled = false;
    byId("abx-trial").hidden = true;
    byId("abx-status").textContent = message;
    this.#onEnd();
  }

  #allowAnswers(allowed) {
    for (const side of "ab") byId(`say-${side}`).disabled = !allowed;
  }
}

// The upper tail of the binomial distribution for a fair coin.
function chanceOfAtLeast(right, trials) {
  let total = 0;
  for (let count = trials, ways = 1; count >= right; count--) {
    total += ways;
    ways *= count / (trials - count + 1);
  }
  return total / 2 ** trials;
}
