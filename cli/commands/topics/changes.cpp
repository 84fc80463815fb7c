// Changes that every node has to learn of.

#include <fmt/format.h>

#include "cli/commands.h"
#include "core/base/ids.h"

namespace weir::cli {

void warn_of_nodes(const std::vector<NodeId>& behind, std::string_view what) {
  if (behind.empty()) return;
  const bool one = behind.size() == 1;
  print_warning(fmt::format("{} {} {} not confirmed {}", one ? "node" : "nodes",
                            fmt::join(behind, ","), one ? "has" : "have", what));
}

Result<void> report_change(const std::string& name, const Result<Spread>& spread,
                           const Context& context) {
  if (!spread) return fail(spread.error());
  warn_of_nodes(spread->behind, "the change yet");
  print(context.format.updated(name, *spread));
  return {};
}

Result<void> run(const Bind& command, const Context& context) {
  return report_change(command.name, context.client.bind(command.name, command.filter), context);
}

Result<void> run(const Unbind& command, const Context& context) {
  return report_change(command.name, context.client.unbind(command.name, command.filter), context);
}

}  // namespace weir::cli
