#include "sim/plan/generate/tables.h"

#include <algorithm>
#include <utility>

#include "sim/plan/generate/draw.h"
#include "sim/plan/generate/fault_draws.h"
#include "sim/plan/generate/limits.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// Mostly so small that a few writes cause a flush, and a few flushes a merge of many steps.
void draw_table_sizes(Plan& plan) {
  node::Tuning& tuning = plan.tuning;
  if (draw::percent(85)) {
    table::Sizes& sizes = tuning.table;
    sizes.file_bytes = draw::one_of({128U, 512U, 512U, 1024U, 1024U, 4096U});
    sizes.block_bytes = std::min(sizes.file_bytes, draw::one_of({32U, 128U, 512U}));
    sizes.memtable_bytes = draw::one_of({64U, 256U, 256U, 1024U, 1024U, 4096U});
    sizes.senders = draw::one_of({1U, 1U, 2U, 4U});
    plan.mixed_tables = draw::percent(25);
  }
  if (draw::percent(70)) tuning.table_cache_bytes = draw::one_of({0U, 0U, 512U, 4096U});
  if (draw::percent(30)) tuning.unflushed_bytes = draw::one_of({0U, 512U, 4096U});
}

void draw_table_damage(Plan& plan) {
  // Tables of the usual sizes have no files in a short run.
  if (plan.tuning.table == table::Sizes()) return;
  const bool only_states = plan.destinations().empty() && !plan.has_logs();
  for (FaultPlan& fault : plan.faults) {
    if (!hits_files(fault.kind) || !draw::percent(only_states ? 75 : 30)) continue;
    fault.files = FileClass::table;
    // A victim that stays down for this long may find that its peers have merged the file away.
    if (draw::percent(50)) fault.lasts += 1500ms;
  }
}

void draw_table_work(Plan& plan) {
  for (ClientPlan& client : plan.clients) {
    for (TaskPlan& task : client.tasks) {
      if (task.workload == Workload::query) task.list_percent = draw::one_of({0U, 10U, 30U});
      if (task.workload != Workload::produce || task.id_percent == 0 || !draw::percent(50))
        continue;
      task.repeat_percent = draw::one_of({5U, 25U});
      task.conflict_percent = draw::one_of({0U, 20U});
    }
  }
  for (StatePlan& state : plan.states) {
    // A migration then takes many steps.
    if (draw::percent(20)) state.keys = draw::one_of({12U, 24U});
  }
}

void draw_receipts_change(FaultDraws draws) {
  const std::vector<const DestinationPlan*> all = draws.plan.destinations();
  if (all.empty() || !draws.scenario.recipe || !draws.lists(FaultKind::rebind) ||
      !draw::percent(20)) {
    return;
  }
  const DestinationPlan& target = *draw::one_of(all);
  for (auto left = draw::within({1, 2}); left > 0; --left) {
    FaultPlan fault = draws.basic(FaultKind::rebind);
    fault.at = std::max(fault.at, target.create_at + 100ms);
    fault.lasts = {};
    fault.namespace_name = target.namespace_name;
    fault.stream = target.options.name;
    fault.edit = Edit::set_receipts;
    draw_receipts(fault.receipt_window, fault.receipt_capacity);
    draws.schedule(std::move(fault));
  }
}

/// After two minutes of silence, a producer's receipts go to the table.
void draw_long_silence(Plan& plan) {
  constexpr Duration kSilence = 130s;
  if (plan.lulls.empty() || plan.lulls.front().lasts < 30s || !draw::percent(50)) return;
  plan.duration += kSilence - std::exchange(plan.lulls.front().lasts, kSilence);
}

}  // namespace

void draw_tables(const Family& scenario, Plan& plan) {
  draw_table_sizes(plan);
  draw_table_damage(plan);
  draw_table_work(plan);
  draw_receipts_change({scenario, plan});
  if (scenario.recipe && !scenario.large) draw_long_silence(plan);
}

}  // namespace weir::sim
