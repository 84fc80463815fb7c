#include <fmt/core.h>

#include <utility>

#include "cli/commands.h"

namespace weir::cli {
namespace {

Result<void> report_timer(const std::string& id, const Result<bool>& pending,
                          std::string_view outcome, const Context& context) {
  if (!pending) return fail(pending.error());
  if (!*pending) {
    return fail(ErrorCode::not_found,
                fmt::format("no timer '{}' is pending; it may have fired already", id));
  }
  print(context.format.timer_changed(id, outcome, std::nullopt));
  return {};
}

}  // namespace

Result<void> run(const ListTimers& command, const Context& context) {
  std::uint64_t shown = 0;
  for (std::optional<std::string> from = ""; from;) {
    Result<TimerPage> page = context.client.timers(*from);
    if (!page) return fail(page.error());
    const bool first = std::exchange(from, page->next)->empty();
    if (first && page->undelivered > 0) {
      print_notice(fmt::format("{} messages of timers that have fired are still on their way",
                               page->undelivered));
    }
    const bool more = command.count != 0 && shown + page->timers.size() > command.count;
    if (more) page->timers.resize(command.count - shown);
    shown += page->timers.size();
    print(context.format.timers(page->timers, first));
    if (Result<void> flushed = flush_output(); !flushed) return flushed;
    if (!more) continue;
    print_notice("there are more; see --count");
    break;
  }
  return {};
}

Result<void> run(const MoveTimer& command, const Context& context) {
  return report_timer(command.id, context.client.reschedule(command.id, command.timer.time()),
                      "moved", context);
}

Result<void> run(const CancelTimer& command, const Context& context) {
  return report_timer(command.id, context.client.cancel(command.id), "cancelled", context);
}

}  // namespace weir::cli
