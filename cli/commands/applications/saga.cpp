#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"

namespace weir::cli {
namespace {

std::string dot_text(std::string_view text) {
  constexpr std::size_t kMaxLabelBytes = 80;
  while (text.size() > kMaxLabelBytes ||
         (text.size() > kMaxLabelBytes - 4 && !detail::is_json_text(text))) {
    text = text.substr(0, std::min(text.size() - 1, kMaxLabelBytes));
  }
  std::string quoted;
  for (const char c : server::without_controls(text)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c == '&' ? std::string("&amp;") : std::string(1, c);
  }
  return quoted;
}

std::string dot_of(const std::vector<SagaStep>& steps) {
  std::string text = "digraph saga {\n  node [shape=box, fontname=\"sans-serif\"];\n";
  std::vector<std::size_t> causes;
  for (std::size_t place = 0; place < steps.size(); ++place) {
    const auto& [id, depth, stored] = steps[place];
    const std::string_view type =
        header_of(stored.message, kTypeHeader).value_or(stored.message.topic);
    text += fmt::format("  m{} [label=\"{}\\n{}\\n{}\"{}];\n", place, dot_text(type), dot_text(id),
                        dot_text(readable_payload(stored.message)),
                        type == HandlerFailure::type.name ? ", color=red" : "");
    causes.resize(depth);
    if (depth > 0) text += fmt::format("  m{} -> m{};\n", causes.back(), place);
    causes.push_back(place);
  }
  return text + "}\n";
}

}  // namespace

Result<void> run(const TraceSaga& command, const Context& context) {
  return tools::trace_saga(command.id, command.streams, context.client, print_warning)
      .map([&](const std::vector<SagaStep>& steps) {
        print(command.dot ? dot_of(steps) : context.format.saga(steps));
      });
}

}  // namespace weir::cli
