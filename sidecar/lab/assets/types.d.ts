// The JSON of a report, as far as the page reads it.

export type Pair<T> = { baseline: T; experimental: T };
export type Verdict = "experimental-better" | "baseline-ahead" | "matched" | "mixed" | "not-compared";
export type Agent = "stimulus" | "kubernetes" | "karpenter" | "hpa" | "provisioner" | "scaler";
export type Spread = { mean: number | null; min: number; max: number; values: number[] };

export type Comparison = Pair<Spread | null> & {
  key: string;
  name: string;
  unit: string;
  meaning: string;
  higherIsBetter: boolean;
  seeds: number[];
  tolerance: number;
  verdict: Verdict;
  note: string | null;
};

export type Sample = { second: number } & Record<string, number | null>;
export type Entry = { second: number; agent: Agent; text: string };

export type Machine = {
  instanceType: string;
  zone: string;
  capacityType: string;
  claimedBy: Agent;
  hourlyPriceUsd: number | null;
  speed: number | null;
  claimedSecond: number;
  deletedSecond: number | null;
};

export type Side = { samples: Sample[]; nodes: Machine[]; narrative: Entry[] };
export type Run = Pair<Side> & { seed: number; started: string; script: string; finished: boolean };
export type Goal = { agent: Agent; goal: string; means: string; judgedBy: string; entries: Pair<number | null> };
export type Setting = Pair<string> & { name: string };

export type Report = {
  title: string;
  verdict: Verdict;
  summary: string;
  rule: string;
  metrics: Comparison[];
  agents: Goal[];
  limits: string[];
  setup: { stimulus: string; trace: string | null; seconds: number; settings: Setting[] };
  runs: Run[];
};
