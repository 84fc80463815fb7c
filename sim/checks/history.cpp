#include "sim/checks/history.h"

#include <charconv>

namespace weir::sim {

Status Operation::status() const {
  if (completed == kNever) return Status::unknown;
  if (error) return error->code == ErrorCode::unknown_outcome ? Status::unknown : Status::failed;
  if (const auto* execute = std::get_if<call::Execute>(&call)) {
    if (std::holds_alternative<Unknown>(execute->answer)) return Status::unknown;
    if (std::holds_alternative<Refused>(execute->answer)) return Status::failed;
  }
  Status worst = Status::ok;
  if (const auto* publish = std::get_if<call::Publish>(&call)) {
    for (const Copy& copy : publish->answer.copies) {
      if (std::holds_alternative<Unknown>(copy.outcome)) return Status::unknown;
      if (std::holds_alternative<Refused>(copy.outcome)) worst = Status::failed;
    }
  }
  return worst;
}

std::string_view token_of(const Message& message) {
  if (message.payload && !message.payload->empty()) {
    return std::string_view(*message.payload).substr(0, message.payload->find(':'));
  }
  if (message.headers.empty() || !message.headers.front().value) return {};
  return *message.headers.front().value;
}

std::string_view Operation::client() const {
  return std::string_view(task).substr(0, task.find('/'));
}

std::string_view Operation::host() const { return client().substr(0, client().find('.')); }

std::optional<Offset> earliest_named_by(const Error& error) {
  constexpr std::string_view kLead = "removed by retention; the earliest is ";
  const std::string& text = error.message;
  const std::size_t lead = text.find(kLead);
  if (error.code != ErrorCode::out_of_range || lead == std::string::npos) return std::nullopt;
  Offset earliest;
  std::from_chars(text.data() + lead + kLead.size(), text.data() + text.size(), earliest.value);
  return earliest;
}

bool says_queue_is_full(const Error& error) {
  return error.code == ErrorCode::overloaded &&
         error.message.find("max-messages") != std::string::npos;
}

}  // namespace weir::sim
