#include "core/frontends/mqtt/translate.h"

namespace weir::mqtt {

Message message_of(const wire::MessageView& view) {
  Message message{std::string(view.topic)};
  if (view.payload) message.payload.emplace(*view.payload);
  for (const auto& [name, value] : view.headers) {
    message.headers.push_back({std::string(name), std::optional<std::string>(value)});
  }
  return message;
}

wire::MessageView view_of(const Message& message) {
  wire::MessageView view{message.topic, message.payload, message.key, message.id, {}};
  for (const Header& header : message.headers) view.headers.push_back({header.name, header.value});
  return view;
}

}  // namespace weir::mqtt
