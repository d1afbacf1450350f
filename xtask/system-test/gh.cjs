#!/usr/bin/env node
// A stand-in for `gh`. It executes each request against GitHub's published GraphQL schema, so a
// query or reply that the schema forbids is an error. Its world is the JSON file at $GH_WORLD.

const fs = require("node:fs");
const path = require("node:path");
const { buildClientSchema, graphqlSync } = require("graphql");

const world = JSON.parse(fs.readFileSync(process.env.GH_WORLD, "utf8"));

function connection(name, items) {
  return ({ first, after }) => {
    if (!(first >= 1 && first <= 100)) throw new Error("`first` must be between 1 and 100");
    if (after && !after.startsWith(`${name}:`)) throw new Error("the cursor is another list's");
    if (after && world.fault === "second page") throw new Error("API rate limit exceeded");
    const start = after ? Number(after.split(":")[1]) : 0;
    const nodes = items.slice(start, start + first);
    const end = start + nodes.length;
    return {
      totalCount: items.length,
      pageInfo: {
        hasNextPage: end < items.length && world.fault !== "short list",
        endCursor: nodes.length ? `${name}:${end}` : null,
      },
      nodes: world.fault === "null node" ? nodes.map(() => null) : nodes,
    };
  };
}

function authored(item) {
  const author = item.author && { __typename: "User", login: item.author };
  return { ...item, author, viewerDidAuthor: item.author === "me" };
}

function thread(item) {
  const comments = connection(item.id, item.comments.map(authored));
  return { ...item, __typename: "PullRequestReviewThread", comments };
}

function change(id, edit) {
  const found = world.threads.find((item) => item.id === id);
  edit(found);
  fs.writeFileSync(process.env.GH_WORLD, JSON.stringify(world));
  return thread(found);
}

function pullRequest({ number }) {
  if (number !== 7) throw new Error(`Could not resolve to a PullRequest numbered ${number}`);
  return {
    headRefOid: world.head,
    state: world.state,
    reviewThreads: connection("threads", world.threads.map(thread)),
    reviews: connection("reviews", world.reviews.map(authored)),
    comments: connection("comments", world.comments.map(authored)),
  };
}

const rootValue = {
  repository: ({ owner, name }) => (`${owner}/${name}` === "acme/app" ? { pullRequest } : null),
  node: ({ id }) => world.threads.map(thread).find((item) => item.id === id),
  addPullRequestReviewThreadReply: ({ input }) => {
    const comment = { id: "reply", author: "me", body: input.body };
    change(input.pullRequestReviewThreadId, (item) => item.comments.push(comment));
    return { comment };
  },
  resolveReviewThread: ({ input }) => {
    if (world.fault === "resolve") throw new Error("Resource not accessible by integration");
    return { thread: change(input.threadId, (item) => (item.isResolved = true)) };
  },
};

function graphql() {
  const folder = path.join(process.env.NODE_PATH, "@octokit/graphql-schema");
  const schema = buildClientSchema(require(path.join(folder, "schema.json")), { assumeValid: true });
  const { query, variables } = JSON.parse(fs.readFileSync(0, "utf8"));
  return graphqlSync({ schema, source: query, variableValues: variables, rootValue });
}

const commands = {
  "api graphql --input -": graphql,
  "repo view --json nameWithOwner": () => ({ nameWithOwner: "acme/app" }),
};
const reply = commands[process.argv.slice(2).join(" ")]();
console.log(JSON.stringify(reply));
if (reply.errors) {
  console.error(`gh: ${reply.errors[0].message}`);
  process.exitCode = 1;
}
