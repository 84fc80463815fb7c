// An application that repeats each event's payload to the topic "echo", and tells of each call.

#include <cstdlib>

#include "weir/run.h"

namespace {

struct Repeater {
  void handle(const weir::StoredMessage& event, weir::Context& context) const {
    const std::string text = event.message.payload.value_or("");
    context.publish(weir::Message{"echo", text});
    context.log("handled " + text);
    // Keeps a batch open, with its effects made and its position not stored.
    while (text == "hold" && std::getenv("HOLD") != nullptr) context.sleep(std::chrono::hours(1));
  }
};

}  // namespace

int main() {
  return weir::run([](weir::ApplicationBuilder& builder) {
    builder.options.name = "echo";
    builder.add(Repeater{});
  });
}
