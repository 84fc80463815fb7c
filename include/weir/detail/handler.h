#pragma once

// Turns a method into a handler that the tracker can call. Not part of the API.

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "weir/consumer.h"

namespace weir::detail {

/// A failure that no retry can mend.
struct Undecodable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What a handler returned: its encoded reply or its rejection, now or later.
struct Returned {
  Result<std::string> reply;
  std::function<Result<std::string>()> later{};
};

struct Handler {
  /// With its namespaces.
  std::string class_name;
  /// Empty unless the class declares one.
  std::string declared_name;
  std::optional<ConsumerSettings> consumer;
  Log log = Log::event;
  /// Empty if it takes every message.
  std::string payload_type{};
  std::function<Returned(Context&)> invoke{};
  /// Optional.
  std::function<std::string(const StoredMessage&)> routing_key{};
};

/// Gives `shop::Billing` for the signature of `signature_with<shop::Billing>`.
std::string class_in(std::string_view signature);

template <class Subject>
std::string_view signature_with() {
  return __PRETTY_FUNCTION__;
}

template <class P>
P payload_for_handler(const StoredMessage& stored) {
  if constexpr (std::is_same_v<P, StoredMessage>) {
    return stored;
  } else {
    Result<P> payload = decode_payload<P>(stored.message);
    if (payload) return std::move(*payload);
    throw Undecodable("the payload cannot be decoded as " + std::string(P::type.name) + ": " +
                      payload.error().message);
  }
}

/// Calls it, and encodes what it gives as the reply to a `P`.
template <class P, class Call>
Result<std::string> reply_from(const Call& call, bool as_json) {
  const auto encoded = [=]<class... Value>(const Value&... value) -> std::string {
    if constexpr (!Request<P>) {
      static_assert(sizeof...(Value) == 0,
                    "weir: only the handler of a command or a query returns a value");
      return {};
    } else if constexpr (std::is_void_v<ReplyOf<P>>) {
      static_assert(sizeof...(Value) == 0,
                    "weir: the handler returns a value, and its payload's type declares none");
      return {};
    } else {
      static_assert(sizeof...(Value) == 1 && (std::is_convertible_v<Value, ReplyOf<P>> && ...),
                    "weir: the handler must return what its payload's type declares");
      if constexpr (Named<P>) {
        if (as_json) return JsonWriter::text_of<ReplyOf<P>>(value...);
      }
      return encode_value<ReplyOf<P>>(value...);
    }
  };
  using Return = std::remove_cvref_t<std::invoke_result_t<Call>>;
  if constexpr (std::is_void_v<Return>) {
    call();
    return encoded();
  } else if constexpr (kIs<Return, tl::expected>) {
    const Return result = call();
    if (!result) return fail(result.error());
    if constexpr (std::is_void_v<typename Return::value_type>) {
      return encoded();
    } else {
      return encoded(*result);
    }
  } else {
    return encoded(call());
  }
}

template <class P, class Class, class Call>
Handler make_handler(const std::shared_ptr<Class>& object, Call call) {
  static_assert(Payload<P> || std::is_same_v<P, StoredMessage>,
                "weir: a handler takes a StoredMessage, or a payload with a member such as "
                "`static constexpr weir::Event type{\"shop.OrderPlaced\"};`");
  Handler handler{class_in(signature_with<Class>()), {}, std::nullopt};
  if constexpr (requires { std::string(Class::name); }) {
    if constexpr (!std::is_member_pointer_v<decltype(&Class::name)>)
      handler.declared_name = Class::name;
  }
  if constexpr (requires { object->consumer(); }) handler.consumer = object->consumer();
  if constexpr (Payload<P>) {
    handler.log = decltype(P::type)::kLog;
    handler.payload_type = P::type.name;
  }
  if constexpr (requires(const P& payload) { object->routing_key(payload); }) {
    handler.routing_key = [object](const StoredMessage& stored) {
      return std::string(object->routing_key(payload_for_handler<P>(stored)));
    };
  }
  handler.invoke = [object, call](Context& context) -> Returned {
    // It outlives the call, for the sake of work that the handler has started.
    const auto payload = std::make_shared<const P>(payload_for_handler<P>(context.message()));
    const auto bound = [&] { return call(*object, *payload, context); };
    const std::optional<std::string>& sent = context.message().message.payload;
    const bool as_json = sent && !is_archived_struct(*sent);
    if constexpr (kIs<std::invoke_result_t<decltype(bound)>, Async>) {
      return {{}, [payload, as_json, pending = bound()] {
                return reply_from<P>([&] { return pending.get(); }, as_json);
              }};
    } else {
      return {reply_from<P>(bound, as_json)};
    }
  };
  return handler;
}

template <class Return, class Class, class P, class... Rest>
std::remove_cvref_t<P> payload_in(Return (Class::*)(P, Rest...));
template <class Return, class Class, class P, class... Rest>
std::remove_cvref_t<P> payload_in(Return (Class::*)(P, Rest...) const);

template <class Class, class Method>
Handler handler_of(const std::shared_ptr<Class>& object, Method method) {
  using P = decltype(payload_in(method));
  return make_handler<P>(object, [method](Class& self, const P& payload, Context& context) {
    if constexpr (std::is_invocable_v<Method, Class&, const P&, Context&>) {
      return (self.*method)(payload, context);
    } else {
      static_cast<void>(context);
      return (self.*method)(payload);
    }
  });
}

/// For one of several overloads of `handle`.
template <class P, class Class>
Handler handler_for(const std::shared_ptr<Class>& object) {
  return make_handler<P>(object, [](Class& self, const P& payload, Context& context) {
    if constexpr (requires { self.handle(payload, context); }) {
      return self.handle(payload, context);
    } else {
      static_cast<void>(context);
      return self.handle(payload);
    }
  });
}

template <class T>
concept Lambda = !requires { &T::handle; } && requires { &T::operator(); };

/// With no `name`, the payload's type names the handler.
template <class Function>
Handler handler_of_lambda(Function function, std::string name) {
  Handler handler =
      handler_of(std::make_shared<Function>(std::move(function)), &Function::operator());
  if (name.empty()) name = handler.payload_type.empty() ? "all" : handler.payload_type;
  handler.class_name = handler.declared_name = std::move(name);
  return handler;
}

}  // namespace weir::detail
