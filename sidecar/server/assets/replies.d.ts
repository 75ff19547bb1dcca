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
export interface PlanRequest { manifests: string; region?: string }
export interface Plan {
  market: MarketSummary; demand: { pods: number; cpuMillis: string; memoryBytes: string };
  nodes: NodeGroup[]; unplaced: Unplaced[]; workloadCosts: WorkloadCost[]; warnings: string[]; overBudget: boolean;
  objective: string; totals: Totals; cheapest?: Totals; gap: number; search?: { timedOut: boolean };
  workloads: { workload: string; cpuMillis: string; memoryBytes: string }[]; whyNot: WhyNot[]; explanation?: Explanation;
}
export interface Bill { hourlyCostUsd: number; nodes: number; unpricedNodes: number; gap?: number; idleHourlyCostUsd: number }
export interface AuditedNode extends Pool { name: string; hourlyPriceUsd?: number; proposedFill: number }
export interface CostShare { name: string; hourlyCostUsd: number; idleHourlyCostUsd: number; proposedHourlyCostUsd: number }
export interface Audit {
  today: Bill; proposed: Bill; monthlySavingUsd: number; delete: string[]; launch: AuditedNode[]; nodes: AuditedNode[];
  moves: unknown[]; savings: { name: string; hourlySavingUsd: number }[]; namespaces: CostShare[]; warnings: string[];
  blocked: { node: string; reason: string; hourlySavingUsd: number }[];
  options: { name: string; hourlySavingUsd: number; summary: string }[];
}
export interface Decision {
  sequence: string; time: string; agent: string; kind: string; subject: string; action: string; undo: boolean;
  result: string; text: string;
}

export interface Zone { id: string; name: string; nameAssumed: boolean }
export interface Prices { region: string; version: string; asOf: string | null; estimated: boolean; unknownRisk: number; zones: Zone[] }
export interface Status {
  version: string; now: string; cluster: boolean; leader: boolean; paused: string | null; dumpCommand: string;
  surveyedAt: string | null; plannedAt: string | null; region: string | null; prices: Prices[];
}
export interface Digest {
  bill: number; nodes: number; pods: number; types: Record<string, number>; fields: Partial<Record<string, string>>;
  region: string; prices: string;
}
export interface PlanView {
  id: string; plan: Plan; facts: [string, string][]; prices: Prices; karpenterModel?: Plan | null;
  posted?: { at: string; policy: string; outcome: string; summary: string; gain: number | null };
  hourlyCostNowUsd?: number | null;
  context?: { fields: Digest["fields"]; previous?: Digest; newManifests: boolean } | null;
}
export interface FleetNode {
  name: string; nodeClaim: string | null; nodePool: string | null; instanceType: string | null; zone: string | null;
  zoneName: string | null; capacityType: string; price: number | null; fill: number; cpuFill: number; memoryFill: number;
  pods: number; claimedBySpotwright: boolean; fate: string; reasons: string[];
}
export interface Fleet { nodes: FleetNode[]; poolShareLimit: number }
export interface Audited { id: string; example: boolean; audit: Audit; fleet: Fleet; prices: Prices }
export interface Cluster {
  hourlyCostUsd: number; bestHourlyCostUsd: number | null; waitingPods: number; fleet: Fleet;
  policies: { name: string; blocker: { reason: string; message: string } | null; rebalances: boolean }[];
}
export interface WaveNode extends Pool { price: number }
export interface Wave {
  policy: string; purpose: string; began: string; old: WaveNode[]; new: WaveNode[]; pods: number; predictedSaving: number;
  end: { at: string; realisedSaving: number; abandoned: string | null } | null;
}
export interface Waves { proposed: Wave[]; begun: Wave[] }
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
