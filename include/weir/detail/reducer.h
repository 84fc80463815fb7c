#pragma once

// How a reducer's types are deduced and checked, and how it becomes a `Program`. Not part of the
// API: include weir/reducer.h.

#include <concepts>
#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weir/detail/archive.h"
#include "weir/detail/json.h"
#include "weir/program.h"

namespace weir::detail {

struct ArchiveCodec {
  template <class T>
  static std::string encode(const T& value) {
    std::string bytes;
    Encoder encoder(bytes);
    encoder(value);
    if (encoder.too_deep()) throw std::length_error("structs nest deeper than the limit of 64");
    return bytes;
  }

  template <class T>
  static Result<T> decode(std::string_view bytes, [[maybe_unused]] Author author = Author::person) {
    if constexpr (Named<T>) {
      if (!is_archived_struct(bytes)) return JsonReader::value_of<T>(bytes, author);
    }
    const Bytes input{std::string(bytes)};
    Decoder decoder(input);
    decoder.expect_application_types();
    T value{};
    decoder(value);
    if (bytes.empty() || decoder.failed() || !decoder.at_end()) {
      return fail(ErrorCode::invalid_argument,
                  "the bytes are not an encoding of the expected type");
    }
    return value;
  }
};

template <class R>
struct CodecFor {
  using Type = ArchiveCodec;
};
template <class R>
  requires requires { typename R::Codec; }
struct CodecFor<R> {
  using Type = typename R::Codec;
};

template <class R, class T>
std::string encode_for(const T& value) {
  return CodecFor<R>::Type::encode(value);
}
template <class R, class T>
Result<T> decode_for(std::string_view bytes) {
  return CodecFor<R>::Type::template decode<T>(bytes);
}

/// Encodes what answers a `Request`: as JSON if the request came as JSON.
template <class R, class Request, class T>
std::string encode_answer([[maybe_unused]] std::string_view request, const T& value) {
  if constexpr (Named<Request> && std::is_same_v<typename CodecFor<R>::Type, ArchiveCodec>) {
    if (!is_archived_struct(request)) return JsonWriter::text_of(value);
  }
  return encode_for<R>(value);
}

template <class Return, class First, class Second>
std::remove_cvref_t<Second> second_parameter(Return (*)(First, Second));

template <class T>
T unwrapped(const Result<T>&);
template <class T>
T unwrapped(const T&);

template <class State, class Output>
Output output_in(const Applied<State, Output>&);
template <class State>
State output_in(const State&);

template <class R>
using StateOf = std::remove_cvref_t<decltype(R::initial())>;
template <class R>
using CommandOf = decltype(detail::second_parameter(&R::apply));
template <class R>
using QueryOf = decltype(detail::second_parameter(&R::query));
template <class R>
using ApplyReturns =
    decltype(R::apply(std::declval<StateOf<R>>(), std::declval<const CommandOf<R>&>()));
template <class R>
using OutputOf = decltype(detail::output_in(detail::unwrapped(std::declval<ApplyReturns<R>>())));
template <class R>
using AnswerOf = decltype(detail::unwrapped(
    R::query(std::declval<const StateOf<R>&>(), std::declval<const QueryOf<R>&>())));

template <class R>
concept HasName = requires { std::string(R::name); };
template <class R>
concept HasVersion = std::integral<std::remove_cvref_t<decltype(R::version)>> && (R::version >= 1);
template <class R>
concept HasInitial = std::is_object_v<StateOf<R>>;
template <class R>
concept HasApply = std::same_as<ApplyReturns<R>, Result<StateOf<R>>> ||
                   std::same_as<ApplyReturns<R>, Result<Applied<StateOf<R>, OutputOf<R>>>>;
template <class R>
concept HasQuery = std::is_object_v<AnswerOf<R>>;
template <class R, class Request>
concept HasKey = requires(const Request& request) { std::string(R::key(request)); };
template <class R>
concept DeclaresScope = requires { R::scope; };
template <class R>
concept ScopeIsValid = !DeclaresScope<R> || std::same_as<decltype(R::scope), const Scope>;
template <class R>
concept PerKey = R::scope == Scope::key;
template <class R>
concept QueriesFindTheirState = !PerKey<R> || HasKey<R, QueryOf<R>>;
template <class R>
concept HasPrevious = requires { typename R::Previous; };

/// Says what the first missing piece is, since the later ones depend on it.
template <class R>
constexpr void explain_reducer() {
  static_assert(HasName<R>, "weir: a reducer needs: static constexpr auto name = \"...\";");
  static_assert(HasVersion<R>, "weir: a reducer needs: static constexpr int version = 1; or more");
  static_assert(ScopeIsValid<R>, "weir: a reducer's scope must be a static constexpr weir::Scope");
  static_assert(HasInitial<R>, "weir: a reducer needs: static State initial();");
  if constexpr (HasInitial<R>) {
    static_assert(HasApply<R>,
                  "weir: a reducer needs exactly one: static weir::Result<State> apply(State, "
                  "const Command&); it may return weir::Result<weir::Applied<State, Output>>");
    static_assert(HasQuery<R>,
                  "weir: a reducer needs exactly one: static Answer query(const State&, const "
                  "Query&); it cannot change the state");
  }
  if constexpr (HasApply<R> && HasQuery<R>) {
    static_assert(HasKey<R, CommandOf<R>>,
                  "weir: a reducer needs: static std::string_view key(const Command&);");
    static_assert(QueriesFindTheirState<R>,
                  "weir: per-key scope needs: static std::string_view key(const Query&);");
  }
}

template <class R>
Fingerprint fingerprint_of() {
  Fingerprint fingerprint{std::string(R::name), static_cast<std::uint32_t>(R::version)};
  if constexpr (DeclaresScope<R>) fingerprint.scope = R::scope;
  if constexpr (requires { R::schema; }) fingerprint.schema = R::schema;
  return fingerprint;
}

template <class R>
class ReducerProgram : public Program {
 public:
  [[nodiscard]] Fingerprint fingerprint() const override { return fingerprint_of<R>(); }

  [[nodiscard]] Result<std::string> command_key(std::string_view command) const override {
    return key_in<CommandOf<R>>(command);
  }

  [[nodiscard]] Result<std::string> query_key(std::string_view query) const override {
    if constexpr (HasKey<R, QueryOf<R>>) {
      return key_in<QueryOf<R>>(query);
    } else {
      return fail(ErrorCode::invalid_argument,
                  "this program's queries have no key, so the caller must give one");
    }
  }

  [[nodiscard]] Result<Transition> apply(StateBytes state,
                                         std::string_view command) const override {
    const auto request = decode_for<R, CommandOf<R>>(command);
    if (!request) return fail(request.error());
    auto before = state_in(state);
    if (!before) return fail(before.error());
    const auto after = R::apply(std::move(*before), *request);
    if (!after) return fail(after.error());
    if constexpr (std::same_as<ApplyReturns<R>, Result<StateOf<R>>>) {
      const std::string bytes = encode_for<R>(*after);
      return Transition{
          bytes, Named<CommandOf<R>> ? encode_answer<R, CommandOf<R>>(command, *after) : bytes};
    } else {
      Transition next{std::nullopt, encode_answer<R, CommandOf<R>>(command, after->result)};
      if (after->state) next.state = encode_for<R>(*after->state);
      return next;
    }
  }

  [[nodiscard]] Result<std::string> query(StateBytes state, std::string_view query) const override {
    const auto request = decode_for<R, QueryOf<R>>(query);
    if (!request) return fail(request.error());
    const auto now = state_in(state);
    if (!now) return fail(now.error());
    const Result<AnswerOf<R>> answer = R::query(*now, *request);
    if (!answer) return fail(answer.error());
    return encode_answer<R, QueryOf<R>>(query, *answer);
  }

  [[nodiscard]] Result<std::string> rescue(std::uint32_t version,
                                           std::string_view state) const override {
    if constexpr (requires { &R::rescue; }) {
      return encoded<R, StateOf<R>>(R::rescue(version, state));
    } else {
      return Program::rescue(version, state);
    }
  }

 protected:
  template <class Owner, class T>
  static Result<std::string> encoded(const Result<T>& value) {
    if (!value) return fail(value.error());
    return encode_for<Owner>(*value);
  }

 private:
  static Result<StateOf<R>> state_in(StateBytes state) {
    if (!state) return R::initial();
    return decode_for<R, StateOf<R>>(*state);
  }

  template <class Request>
  static Result<std::string> key_in(std::string_view bytes) {
    try {
      const auto request = decode_for<R, Request>(bytes);
      if (!request) return fail(request.error());
      return std::string(R::key(*request));
    } catch (const std::exception& thrown) {
      return fail(ErrorCode::invalid_argument, std::string("the program threw: ") + thrown.what());
    } catch (...) {
      return fail(ErrorCode::invalid_argument, "the program's key function threw");
    }
  }
};

/// A reducer that names its `Previous`. A conversion may be left out where the type is unchanged.
template <class R, class Old = typename R::Previous>
class SuccessorProgram final : public ReducerProgram<R> {
  static_assert(std::string_view(Old::name) == R::name && Old::version < R::version &&
                    PerKey<Old> == PerKey<R>,
                "weir: Previous must have the same name and scope, and a lower version");

 public:
  [[nodiscard]] bool succeeds(const Fingerprint& earlier) const override {
    return earlier == fingerprint_of<Old>();
  }

  [[nodiscard]] Result<std::string> migrate(std::string_view state) const override {
    return convert<Old, StateOf<Old>, R, StateOf<R>>(state, [](auto old) {
      if constexpr (requires { &R::migrate; }) {
        return R::migrate(std::move(old));
      } else {
        static_assert(std::same_as<decltype(old), StateOf<R>>,
                      "weir: a new state type needs: static State migrate(OldState);");
        return old;
      }
    });
  }

  [[nodiscard]] Result<std::string> upgrade_command(std::string_view command) const override {
    return convert<Old, CommandOf<Old>, R, CommandOf<R>>(command, [](auto old) {
      if constexpr (requires { &R::upgrade_command; }) {
        return R::upgrade_command(std::move(old));
      } else {
        static_assert(
            std::same_as<decltype(old), CommandOf<R>>,
            "weir: a new command type needs: static Command upgrade_command(OldCommand);");
        return old;
      }
    });
  }

  [[nodiscard]] Result<std::string> upgrade_query(std::string_view query) const override {
    return convert<Old, QueryOf<Old>, R, QueryOf<R>>(query, [](auto old) {
      if constexpr (requires { &R::upgrade_query; }) {
        return R::upgrade_query(std::move(old));
      } else {
        static_assert(std::same_as<decltype(old), QueryOf<R>>,
                      "weir: a new query type needs: static Query upgrade_query(OldQuery);");
        return old;
      }
    });
  }

  [[nodiscard]] Result<std::string> downgrade_result(std::string_view result) const override {
    return convert<R, OutputOf<R>, Old, OutputOf<Old>>(result, [](auto own) {
      if constexpr (requires { &R::downgrade_result; }) {
        return R::downgrade_result(std::move(own));
      } else {
        static_assert(std::same_as<decltype(own), OutputOf<Old>>,
                      "weir: a new result type needs: static OldOutput downgrade_result(Output);");
        return own;
      }
    });
  }

  [[nodiscard]] Result<std::string> downgrade_answer(std::string_view answer) const override {
    return convert<R, AnswerOf<R>, Old, AnswerOf<Old>>(answer, [](auto own) {
      if constexpr (requires { &R::downgrade_answer; }) {
        return R::downgrade_answer(std::move(own));
      } else {
        static_assert(std::same_as<decltype(own), AnswerOf<Old>>,
                      "weir: a new answer type needs: static OldAnswer downgrade_answer(Answer);");
        return own;
      }
    });
  }

 private:
  template <class Source, class From, class Target, class To>
  static Result<std::string> convert(std::string_view bytes, const auto& conversion) {
    Result<From> value = decode_for<Source, From>(bytes);
    if (!value) return fail(value.error());
    return ReducerProgram<R>::template encoded<Target, To>(conversion(std::move(*value)));
  }
};

/// The result in a handler's receipt, which the previous version of the handler may have caused.
/// Nothing if it is not known to mean the same to `R`, and `R` has no `upgrade_result`.
template <class R>
std::optional<Result<OutputOf<R>>> result_for(std::uint32_t version, std::string_view result) {
  constexpr auto kOwn = static_cast<std::uint32_t>(R::version);
  constexpr bool kChanged = requires { &R::downgrade_result; };
  if (version == 0 || version == kOwn) return decode_for<R, OutputOf<R>>(result);
  if constexpr (HasPrevious<R>) {
    using Old = typename R::Previous;
    if (version != static_cast<std::uint32_t>(Old::version)) return std::nullopt;
    if constexpr (requires { &R::upgrade_result; }) {
      return decode_for<Old, OutputOf<Old>>(result).and_then(
          [](auto old) -> Result<OutputOf<R>> { return R::upgrade_result(std::move(old)); });
    } else if constexpr (std::same_as<OutputOf<Old>, OutputOf<R>> && !kChanged) {
      return decode_for<Old, OutputOf<Old>>(result);
    }
  } else if (version + 1 == kOwn && !kChanged) {
    return decode_for<R, OutputOf<R>>(result);
  }
  return std::nullopt;
}

}  // namespace weir::detail
