// Matches a regular expression in a worker, because one that backtracks badly would freeze the page.

const TIME_LIMIT_SECONDS = 2;
/** The worker's first message says that matching has begun, so that a slow start does not count against the limit. */
const WORKER_SOURCE = `onmessage = ({ data: [pattern, names] }) => {
  postMessage(null);
  postMessage(names.map((name) => pattern.test(name)));
}`;

export interface SearchResult {
  /** For each frame name, whether it matches. */
  matches: boolean[] | null;
  /** Why there are no matches to show. */
  problem?: string;
  isPending?: boolean;
}

export class RegexSearch {
  private readonly workerUrl = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: "text/javascript" }));
  private worker?: Worker;
  private timer?: number;
  private source = "";
  private result: SearchResult = { matches: null };

  constructor(
    private readonly names: string[],
    private readonly onResult: () => void,
  ) {}

  /** Returns what is known so far. A new expression is pending until `onResult` is called. */
  find(source: string): SearchResult {
    if (source === this.source) return this.result;
    this.stop();
    this.source = source;
    try {
      this.start(new RegExp(source, "i"));
      return (this.result = { matches: null, isPending: true });
    } catch (error) {
      return (this.result = {
        matches: null,
        problem: `This is not a regular expression: ${(error as Error).message}`,
      });
    }
  }

  private start(pattern: RegExp): void {
    const worker = (this.worker = new Worker(this.workerUrl));
    const finish = (result: SearchResult): void => {
      this.stop();
      this.result = result;
      this.onResult();
    };
    const giveUp = (): void =>
      finish({
        matches: null,
        problem: `The search was stopped after ${TIME_LIMIT_SECONDS} s. Avoid nested repetition, as in (a+)+.`,
      });
    worker.onmessage = ({ data }: MessageEvent<boolean[] | null>) => {
      if (data) finish({ matches: data });
      else this.timer = setTimeout(giveUp, TIME_LIMIT_SECONDS * 1000);
    };
    worker.onerror = (event) => {
      event.preventDefault();
      finish({ matches: null, problem: `The search failed: ${event.message || "the browser allows no worker"}` });
    };
    worker.postMessage([pattern, this.names]);
  }

  private stop(): void {
    clearTimeout(this.timer);
    if (!this.worker) return;
    this.worker.onmessage = this.worker.onerror = null;
    this.worker.terminate();
  }
}
