#include "core/wire/handshake.h"

#include <fmt/core.h>

#include "core/base/stretcher.h"

namespace weir::wire {
namespace {

/// A listener that could ask for more would keep the client busy for as long as it liked.
constexpr std::uint32_t kMostRounds = 16 * Stretching::kRounds;

struct Password {
  explicit Password(std::string given) : text(std::move(given)) {}

  std::string text;
  /// Made at the first dial.
  std::optional<Stretcher> stretcher;
};

class PasswordHandshake final : public Handshake {
 public:
  PasswordHandshake(Hello greeting, std::shared_ptr<Password> password)
      : Handshake(std::move(greeting)), password_(std::move(password)) {}

  void answer(const Challenge& challenge, const std::optional<std::string>& /*certified*/,
              Completion<Proof> done) override {
    if (challenge.salt.empty()) return done(Proof{});
    // With few rounds, a listener that is no node could guess the password from the proof.
    // A node never asks for few, even of a generated password: that password's form selects them.
    const std::uint32_t rounds = challenge.stretching.rounds;
    if (rounds < Stretching::kFewestRounds || rounds > kMostRounds) {
      return done(
          fail(ErrorCode::protocol, fmt::format("it asks for a password of {} rounds, not {} to {}",
                                                rounds, Stretching::kFewestRounds, kMostRounds)));
    }
    password_->stretcher->stretch(
        password_->text, challenge.stretching, lifetime_.watch(),
        [salt = challenge.salt, transcript = password_transcript(hello().nonce, challenge.nonce),
         done = std::move(done)](const std::string& secret) {
          done(Proof{mask_secret(make_verifier(salt, secret), transcript, secret)});
        });
  }

 private:
  std::shared_ptr<Password> password_;
  Lifetime lifetime_;
};

}  // namespace

void Handshake::answer(const Challenge& /*challenge*/,
                       const std::optional<std::string>& /*certified*/,
                       Completion<Proof> done) {  // NOLINT(performance-unnecessary-value-param)
  done(fail(ErrorCode::protocol, "it asks for a proof where none was offered"));
}

Login login_as(std::string user, std::string password) {
  return
      [user = std::move(user), shared = std::make_shared<Password>(std::move(password))](
          Environment environment, const std::string& /*address*/) -> std::unique_ptr<Handshake> {
        Hello greeting = hello();
        greeting.user = UserClaim{user};
        if (shared->text.empty()) return std::make_unique<Handshake>(std::move(greeting));
        greeting.nonce = random_bytes(environment.random, kNonceBytes);
        if (!shared->stretcher) shared->stretcher.emplace(environment.tasks, environment.random);
        return std::make_unique<PasswordHandshake>(std::move(greeting), shared);
      };
}

std::string password_transcript(const std::string& hello_nonce,
                                const std::string& challenge_nonce) {
  return encode_string(std::pair(hello_nonce, challenge_nonce));
}

}  // namespace weir::wire
