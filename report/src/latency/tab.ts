// The upper part of the Latency tab: the causes, the histogram and one call's timeline. The flame graph below it is
// that of the other tabs, and shows the chosen calls.

import { ROOT_NAME } from "../data";
import { byId, make, setChildren, tableRow, toggleButton } from "../dom";
import { formatAmount } from "../format";
import type { Model, Update } from "../model";
import { callTimeline } from "./call-timeline";
import { sumOfBars } from "./data";
import { Histogram } from "./histogram";

function menu(id: string, ariaLabel: string, texts: string[], chosen: number, choose: (index: number) => void): Node {
  const options = texts.map((text, index) => make("option", { selected: index === chosen }, text));
  const element = make("select", { id, ariaLabel, onchange: () => choose(element.selectedIndex) }, options);
  return element;
}

export class LatencyTab {
  private readonly histogram: Histogram;
  private readonly choice = make("div", { className: "controls" });
  private readonly call = make("div", { id: "call" });

  constructor(
    private readonly model: Model,
    private readonly update: Update,
  ) {
    this.histogram = new Histogram(model, update);
    setChildren(byId("latency"), make("div", {}, this.histogram.canvas, this.choice), this.call);
  }

  private renderCauses(): void {
    const { operation, report } = this.model;
    const names = report.operations.map(({ name }) => name);
    const choose = (index: number): void =>
      this.update({ operation: index, calls: [], call: 0, zoom: [], method: ROOT_NAME });
    const operations = menu("operation", "Operation", names, report.operations.indexOf(operation), choose);
    setChildren(
      byId("findings"),
      make("div", {}, operations, make("span", { id: "distribution" }, operation.distribution)),
      make("strong", { id: "verdict" }, operation.verdict),
      make(
        "table",
        { id: "causes" },
        operation.causes.map((cells) => tableRow(cells)),
      ),
      operation.caveats.map((caveat) => make("div", { className: "warning" }, caveat)),
    );
  }

  private renderChoice(): void {
    const { operation, chosenBars, state } = this.model;
    const [from, to] = chosenBars.map((bar) => formatAmount(operation.edges[bar], "nanoseconds"));
    const count = sumOfBars(operation.counts, chosenBars);
    const view = (id: string, label: string, versus: boolean): HTMLElement =>
      toggleButton(id, label, state.versus === versus, () => this.update({ versus, zoom: [], kind: "" }));
    setChildren(
      this.choice,
      make("span", { id: "chosen" }, `Chosen: ${count} ${count === 1 ? "call" : "calls"}, from ${from} to ${to}`),
      view("their-time", "Their time", false),
      view("versus", "Difference from typical calls", true),
    );
  }

  private renderCall(): void {
    const [{ operation, state }, [from, to]] = [this.model, this.model.chosenBars];
    const examples = operation.examples.filter(({ bar }) => bar >= from && bar < to);
    const index = Math.min(state.call, examples.length - 1);
    const texts = examples.map(({ duration, text }) => `${formatAmount(duration, "nanoseconds")}  ${text}`);
    if (index < 0) setChildren(this.call, make("p", { className: "faint" }, "None of the chosen calls was recorded."));
    else {
      const calls = menu("example", "Call", texts, index, (call) => this.update({ call }));
      setChildren(this.call, make("div", { className: "controls" }, "One call:", calls), callTimeline(examples[index]));
    }
  }

  render(): void {
    this.renderCauses();
    this.histogram.draw();
    this.renderChoice();
    this.renderCall();
  }
}
