// The parts of the server's replies that the pages read. The first half is spotwright.v1 as JSON.

export interface Source { name: string; origin: string; asOf?: string; estimated: boolean }
export interface MarketSummary {
  region: string; cloud: string; asOf: string; estimated: boolean; cpuBenchmark: string; sources: Source[];
}
export interface Pool { instanceType: string; zone: string; capacityType: string }
export interface Offering {
  zone: string; capacityType: string; hourlyPriceUsd: number; priceEstimated: boolean; risk?: number; cap?: number;
}
export interface InstanceType {
  name: string; architecture: string; cpuMillis: string; memoryBytes: string; gpus: number; burstable: boolean;
  cpuScore?: number; cpuScoreInferred: boolean; offerings: Offering[];
}
export interface Market { market: MarketSummary; instanceTypes: InstanceType[]; warnings: string[] }

export interface Totals {
  nodes: number; hourlyCostUsd: number; work: number; workPerDollar: number; gpuWork: number;
  gpuWorkPerDollar: number; podInterruptionShare: number; unusedCommitmentUsd: number;
}
export interface Placed { workload: string; count: number }
export interface NodeGroup extends Pool {
  count: number; hourlyPriceUsd: number; pods: Placed[]; cpuScore: number; risk: number;
  assumed: { price: boolean; score: boolean; risk: boolean };
}
export interface Variant {
  placedChange: number; hourlyCostChangeUsd: number; workChange: number; workPerDollarChange: number;
  overBudget: boolean; withinGaps: boolean;
}
export interface WhyNot {
  instanceType: string; nodesInPlan: number; workloads: { workload: string; excludedBy?: string }[]; forced?: Variant;
}
export interface Constraint { name: string; lifted: Variant }
export interface Explanation {
  binding: Constraint[]; slack: string[]; unexamined: string[]; frontier: { totals: Totals; chosen: boolean }[];
}
export interface Unplaced extends Placed { reason: string }
export interface WorkloadCost { workload: string; pods: number; hourlyCostUsd: number; elastic?: string }
export interface Plan {
  market: MarketSummary; demand: { pods: number; cpuMillis: string; memoryBytes: string };
  nodes: NodeGroup[]; unplaced: Unplaced[]; workloadCosts: WorkloadCost[]; warnings: string[]; overBudget: boolean;
  objective: string; totals: Totals; cheapest?: Totals; gap: number; search?: { timedOut: boolean };
  whyNot: WhyNot[]; explanation?: Explanation;
}
export interface Decision {
  sequence: string; time: string; agent: string; kind: string; subject: string; action: string; undo: boolean;
  result: string; text: string;
}

export interface Status {
  version: string; now: string; cluster: boolean; leader: boolean; paused: string | null; estimated: boolean;
  surveyedAt: string | null; plannedAt: string | null; region: string | null; regions: string[];
}
export interface PlanView {
  plan: Plan; facts: [string, string][]; karpenterModel: Plan | null;
  posted: { at: string; policy: string; outcome: string; summary: string; gain: number | null } | null;
}
export interface FleetPool extends Pool {
  nodes: number; claimedBySpotwright: number; pods: number; hourlyCostUsd: number | null; risk: number | null;
}
export interface Fleet { pools: FleetPool[]; otherNodes: number; pods: number; waitingPods: number }
export interface PlanRecord {
  at: string; policy: string; outcome: string; pods: number; nodes: number; hourlyCostUsd: number;
  hourlySavingUsd: number | null; gain: number | null;
}
export interface Savings {
  now: { cost: number; modelledCost: number; nodes: number; comparedNodes: number; unpricedNodes: number } | null;
  bucketSeconds: number;
  buckets: { start: number; seconds: number; spent: number; modelled: number }[];
  plans: PlanRecord[];
}
export interface ForecastPoint {
  at: string; actual: number | null; forecast: number | null; replicas: number; desiredReplicas: number;
}
export interface Scaler {
  name: string; workload: string; observing: boolean; reason: string; next: number | null; last: ForecastPoint | null;
  errors: { intervals: number; absolute: number; shortfall: number } | null;
}
export interface Forecasts { scalers: Scaler[]; chosen: string | null; points: ForecastPoint[] }
export interface Agents { counts: Record<string, Record<string, number>>; matching: number; decisions: Decision[] }
