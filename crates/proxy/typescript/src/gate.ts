/** A client of `portcullis serve`. Only a well-formed allow of the very call sent is an allow. */

/** The longest that the service lets one request wait on a hold. */
const MAX_WAIT_MS = 50_000;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export interface GateOptions {
  /** `https://…`, or `http://…` on a loopback address. */
  url: string;
  /** From `portcullis access issue --agent NAME`. Prompts and results need `--application` too. */
  apiKey: string;
  /** Where calls go, for rules with `server`. */
  server?: string;
  /** The application's session, for limits, trusted values, labels and receipts. */
  session?: string;
  /** The folder that the tools' relative paths start from. */
  cwd?: string;
  /** How long a held call waits for a human. The default is 50 seconds. */
  holdWaitMs?: number;
  /** How long a request may take, beyond its wait on a hold. The default is 15 seconds. */
  timeoutMs?: number;
}

/** How an allowed call ended. */
export type Outcome = "ok" | "error" | "cancelled";

/** Leave to run one call, once. */
export interface Permit {
  readonly rule: string | null;
  readonly receipt: string | null;
  /** Tells the gate what the call returned, if the policy names it as a source. It never throws. */
  noteResult(result: unknown): Promise<void>;
  /** Records the outcome. If the gate cannot be told, it reads as unknown. */
  finish(outcome: Outcome): Promise<void>;
}

interface Reply {
  id: string;
  decision: "allow" | "hold" | "deny";
  rule: string | null;
  message: string | null;
  receipt: string | null;
  hold: string | null;
  wants_result?: boolean;
}

/** The call must not run. `message` is what to tell the model. */
export class Refused extends Error {
  override readonly name = "Refused";
  /** After a `hold`, an identical call joins the same hold. */
  readonly decision: "hold" | "deny";
  readonly rule: string | null;
  readonly receipt: string | null;
  readonly hold: string | null;

  constructor(message: string, reply?: Reply, options?: ErrorOptions) {
    super(message, options);
    this.decision = reply?.decision === "hold" ? "hold" : "deny";
    this.rule = reply?.rule ?? null;
    this.receipt = reply?.receipt ?? null;
    this.hold = reply?.hold ?? null;
  }
}

export class Gate {
  readonly #options: GateOptions;
  readonly #base: string;

  constructor(options: GateOptions) {
    const url = new URL(options.url);
    if (url.protocol !== "https:" && !(url.protocol === "http:" && LOOPBACK.test(url.hostname))) {
      throw new TypeError("the URL must start with https://, or http:// for a loopback address");
    }
    const apiKey = options.apiKey?.trim();
    // Otherwise `fetch` would quote a malformed key in an error that the model is shown.
    if (!/^pck_[!-~]+$/.test(apiKey)) {
      throw new TypeError("apiKey is not a key from `portcullis access issue`");
    }
    this.#options = { ...options, apiKey };
    this.#base = `${url.origin}${url.pathname.replace(/\/$/, "")}/v1`;
  }

  /** The same gate, with its prompts and calls under this session. */
  forSession(session: string): Gate {
    return new Gate({ ...this.#options, session });
  }

  /** Tells the gate what the user asked: never what a model, a tool or a document wrote. */
  async notePrompt(text: string): Promise<void> {
    await this.#post("/prompts", encode({ text, session: this.#options.session }));
  }

  /** A permit for the call, whose receipt is on disk. Otherwise it throws `Refused`. */
  async require(tool: string, args: unknown, signal?: AbortSignal): Promise<Permit> {
    const id = crypto.randomUUID();
    let reply: Reply;
    try {
      reply = await this.#decide(id, tool, args, signal);
    } catch (cause) {
      const why = cause instanceof Error ? cause.message : String(cause);
      const message = `This call did not run. Portcullis could not clear it, and so denied it: ${why}`;
      throw new Refused(message, undefined, { cause });
    }
    if (reply.decision !== "allow") {
      throw new Refused(reply.message ?? "This call did not run.", reply);
    }
    const finish = (status: Outcome) => this.#tell(`/decisions/${id}/outcome`, { status });
    const noteResult = async (result: unknown) => {
      if (reply.wants_result) await this.#tell(`/decisions/${id}/result`, { result });
    };
    return { rule: reply.rule, receipt: reply.receipt, noteResult, finish };
  }

  /** Runs `body` if the call is allowed, and records how it ends. */
  async run<A, R>(tool: string, args: A, body: (args: A) => R | PromiseLike<R>): Promise<R> {
    const permit = await this.require(tool, args);
    let outcome: Outcome = "error";
    try {
      const result = await body(args);
      await permit.noteResult(result);
      outcome = "ok";
      return result;
    } finally {
      await permit.finish(outcome);
    }
  }

  async #decide(id: string, tool: string, args: unknown, signal?: AbortSignal): Promise<Reply> {
    const { server, session, cwd, holdWaitMs = 50_000 } = this.#options;
    const call = { id, tool, arguments: args, server, session, cwd };
    const judged = encode(call);
    signal?.throwIfAborted();
    // This request is seen through, so that there is a hold or a permit to give back.
    let reply = read(await this.#post("/decisions", judged), id);
    try {
      const deadline = performance.now() + holdWaitMs;
      while (reply.decision === "hold" && performance.now() < deadline) {
        const wait = Math.ceil(Math.min(Math.max(deadline - performance.now(), 0), MAX_WAIT_MS));
        const body = encode({ timeout_ms: wait });
        reply = read(await this.#post(`/decisions/${id}/wait`, body, wait, signal), id);
      }
      signal?.throwIfAborted();
      if (encode(call) !== judged) {
        throw new Error("the arguments changed while the call was being decided");
      }
      return reply;
    } catch (error) {
      const route = `/decisions/${id}`;
      if (reply.decision === "allow") await this.#tell(`${route}/outcome`, { status: "cancelled" });
      if (reply.decision === "hold") await this.#tell(`${route}/cancel`, {});
      throw error;
    }
  }

  /** Sends what cannot stop a call, and so may fail. */
  async #tell(route: string, body: object): Promise<void> {
    try {
      await this.#post(route, encode(body));
    } catch {
      // An outcome then reads as unknown, and a result's values are not trusted.
    }
  }

  async #post(route: string, body: string, waitMs = 0, signal?: AbortSignal): Promise<unknown> {
    const { apiKey, timeoutMs = 15_000 } = this.#options;
    const timeout = AbortSignal.timeout(timeoutMs + waitMs);
    const response = await fetch(this.#base + route, {
      method: "POST",
      headers: { authorization: `Bearer ${apiKey}`, "content-type": "application/json" },
      body,
      redirect: "error",
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    }).catch((cause: Error) => {
      throw new Error(`the gate cannot be reached: ${cause.message}`, { cause });
    });
    const reply: unknown = await response.json().catch(() => null);
    if (response.status !== 200) {
      const error = (reply as { error?: unknown } | null)?.error;
      throw new Error(typeof error === "string" ? error : `status ${response.status}`);
    }
    return reply;
  }
}

function read(body: unknown, id: string): Reply {
  const reply = body as Reply | null;
  if (reply?.id === id) {
    const { decision, receipt } = reply;
    const cited = typeof receipt === "string" && /^[0-9a-f]{64}$/.test(receipt);
    if (decision === "deny" || ((decision === "allow" || decision === "hold") && cited)) {
      return reply;
    }
  }
  throw new Error("the gate's reply makes no sense");
}

/** JSON text. It throws where `JSON.stringify` would show the gate less than the tool gets. */
function encode(value: unknown): string {
  return JSON.stringify(value, (key, member: unknown) => {
    const isHidden =
      typeof member === "function" ||
      (typeof member === "number" && !Number.isFinite(member)) ||
      !["Object", "Array", "String", "Number", "Boolean", "Null", "Undefined"].includes(
        Object.prototype.toString.call(member).slice("[object ".length, -1),
      );
    if (isHidden) throw new TypeError(`the argument ${JSON.stringify(key)} has no JSON form`);
    return member;
  });
}
