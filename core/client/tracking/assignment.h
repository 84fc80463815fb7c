#pragma once

#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "weir/application.h"

namespace weir::tracking {

/// The indexes from `from` up to `to`.
struct Span {
  Offset from{};
  Offset to{std::numeric_limits<std::uint64_t>::max()};
};

/// A handler in one consumer.
struct Binding {
  detail::Handler handler;
  /// The declared name, else the class's own.
  std::string name;
  /// Distinguishes this handler's effects from those of the consumer's other handlers.
  std::uint64_t identity = 0;
  std::vector<Span> spans;
};

struct PlannedConsumer {
  /// With the consumer's name and stream filled in.
  ConsumerSettings settings;
  std::vector<Binding> bindings{};
};

/// Decides which consumers run which handlers.
class Assignment {
 public:
  /// Fails if the declarations contradict each other.
  static Result<std::vector<PlannedConsumer>> plan(const ApplicationBuilder& builder);

 private:
  Assignment(const ApplicationBuilder& builder, ConsumerMode mode)
      : builder_(builder), mode_(mode) {}

  /// The consumers that would accept `handler`, in order. The last is the default consumer.
  [[nodiscard]] std::vector<ConsumerSettings> candidates(const detail::Handler& handler) const;
  Result<void> assign(const detail::Handler& handler);
  Result<PlannedConsumer*> declare(const ConsumerSettings& settings);

  const ApplicationBuilder& builder_;
  ConsumerMode mode_;
  std::vector<PlannedConsumer> declared_;
};

}  // namespace weir::tracking
