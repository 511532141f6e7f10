// What the API answers, as far as the page reads it. /api/v1/openapi.json has all of it.
export interface Identity { token?: string; scope: string; profile?: string; workspace: string; version: string }
export interface Summary {
  name: string; version?: string; description?: string; source?: string; hash?: string;
  linked: boolean; approved: boolean; enabled: boolean; update: boolean;
  workspaces?: string[]; held_in?: string[]; off?: string; forbidden?: boolean; pages?: { title: string; file: string }[]; troubles?: { kind: string; brief: string; text: string }[];
}
export interface Part { part: string; why: string }
export interface Question { capability: string; sentence: string; details?: string[]; refused?: boolean }
export interface Change { kind: string; name?: string; how: "added" | "changed" | "removed"; before?: any; after?: any }
export interface Tool { name: string; own_name: string; description?: string; enabled: boolean; input_schema?: Schema }
export interface Schema {
  type?: string | string[]; description?: string; enum?: unknown[]; default?: unknown; maxLength?: number;
  properties?: Record<string, Schema>; required?: string[]; items?: Schema;
  $ref?: string; anyOf?: Schema[]; oneOf?: Schema[]; allOf?: Schema[];
}
export interface Setting {
  key: string; type: string; title?: string; description?: string; required?: boolean; default?: string;
  choices?: string[]; multiple?: boolean; custody?: string; hosts?: string[]; value: string | null;
}
export interface Refusal { child: string; act: string; target: string; needs?: string; why?: string; count: number; last: string; grant?: string }
export interface Description extends Summary {
  installed_at: string; approved_at?: string; problem?: string; notes: string[]; previous?: string; settings_page?: string;
  capabilities: (Question & { granted: boolean; added?: boolean; denied?: boolean })[];
  children: { name: string; command?: string[]; url?: string; signed_in?: boolean; home?: string; off?: string; held?: Change[] }[];
  tools: Tool[]; refusals: Refusal[]; actions?: { title: string; tool: string; arguments?: object }[];
  signature: Signature; installed?: string[]; off_parts?: Part[]; exposure?: string; requests: Request[];
}
export interface Outcome extends Description { offers?: Offered[]; granted?: Question[]; lacks?: Question[]; remarks?: string[]; waits?: boolean }
export interface Request { plugin: string; capability: string; workspace: string; question: string; lasting: string; time: string }
export interface Key { key: string; type: string; value: string | null; default: boolean; description?: string }
export interface Configuration {
  settings: Setting[]; keys: Key[]; lacks: Question[]; added?: boolean; args?: string[]; secrets?: Record<string, { file?: boolean; bound?: boolean }>;
}
export interface ChildReport {
  plugin: string; child: string; state: string; pid?: number; calls: number; failures: number; crashes: number;
  memory_mb: number; limit_mb: number; reason?: string;
}
export interface Report {
  id: string; pid: number; started: string; harness?: string; workspace: string; notice?: string; children: ChildReport[] | null;
  token?: string; profile?: string; client?: string; granted?: Record<string, string[] | null>;
}
export interface Hour { last: string; calls: number[]; failures: number[]; micros: number[]; crashes: number[] }
export interface Finding { level: "alarm" | "note"; kind: string; file: string; line: number; text: string }
export interface Offered { child: string; error?: string; refusals?: string[]; changes?: Change[]; problems?: string[]; findings?: Finding[] }
export interface Build { steps: string[]; hosts: string[] | null; beyond?: string[]; paths?: string[] }
export interface Signature { publisher?: string; trusted: boolean; trusted_as?: string }
export interface Update {
  version?: string; hash?: string; cautions?: string[]; drops?: string[]; more_files?: number; installed_files?: number;
  files?: { path: string; how: Change["how"]; patch?: string }[];
}
export interface Review {
  step: string; version?: string; hash?: string; approved: boolean; description?: string; author?: string; source?: string;
  commands?: string[]; notes?: string[]; signature?: Signature; scanned: boolean; findings?: Finding[]; update?: Update;
  build?: Build; questions?: Question[]; missing?: Setting[]; ask_hosts?: boolean; proposals?: Proposal[]; logins?: string[];
}
export interface Listing { catalog: string; name: string; version: string; description?: string; publisher?: string }
export interface Publisher { name: string; key: string }
export interface Catalog extends Publisher { location: string }
export interface Profile { name: string; read_only: boolean; everything: boolean; plugins: Record<string, string[] | null> | null }
export interface Delivery { id: number; handler?: string; kind: string; subject?: string; data?: unknown; time: string; state: string; problem?: string }
export interface Reactions {
  reacts: boolean; events: Delivery[];
  queue: { waiting: number; done: number; failed: number; pid?: number; problems?: Record<string, string>; listening?: string[] };
}
export interface Proposal extends Question { secret?: string; host?: string }
export interface Trial { step: string; failure?: string; offers?: Offered[]; off?: Part[]; proposals?: Proposal[] }
export interface Result { content?: { type: string; text?: string; mimeType?: string; data?: string }[]; structuredContent?: unknown; isError?: boolean }
export interface LogLine { time: string; source: string; text: string }
export interface Entry { id: number; time: string; kind: string; plugin: string; workspace?: string; subject?: string; outcome: string; count: number; micros?: number; who?: string }
export interface Total { kind: string; outcome: string; count: number }
export interface Policy {
  file?: string; problem?: string; effects: Part[];
  rules: { deny?: string[]; sources?: string[]; publishers?: string[]; require_signatures?: boolean; hide?: string[]; limits?: object; no_questions?: boolean };
}
export interface Freshness {
  name: string; unchecked?: string; problem?: string;
  newer: { package?: string; installed: string; newest: string; pinned?: boolean; waiting?: boolean }[];
}
export interface Hiding { pattern: string; workspace?: string }
export interface Kept { id: string; name: string; origin: string; data_files: number; data_bytes: number }
export interface Token { name: string; scope: string; profile?: string; created: string; expires?: string }
export interface GraphNode {
  id: string; parent?: string; kind: string; name: string; description?: string; tags?: string[];
  createdBy?: string; changedBy?: string; changed?: string; missing?: boolean;
}
export interface Neighbor { node: GraphNode; label?: string; direction: string; createdBy: string }
