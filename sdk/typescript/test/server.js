// `cargo test` starts the server, and names it in the environment.
import { connect } from "runward";

export const server = await connect(process.env.RUNWARD_URL, process.env.RUNWARD_TOKEN);

/** A session that ends with its test. */
export async function sessionFor(test, options) {
  const session = await server.session(options);
  test.after(() => session.close());
  return session;
}
