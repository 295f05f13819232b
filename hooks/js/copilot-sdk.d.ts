// Copilot CLI gives this module to its extensions. These are the parts that we use.

declare module "@github/copilot-sdk/extension" {
  export function joinSession(options: object): Promise<{
    sessionId: string;
    send(message: { prompt: string }): Promise<unknown>;
    on(name: "session.idle", handler: (event: { data: { aborted?: boolean } }) => void): void;
  }>;
}
