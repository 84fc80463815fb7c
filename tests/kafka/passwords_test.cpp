#include <fmt/core.h>
#include <openssl/evp.h>

#include "core/base/base64.h"
#include "core/base/secrets.h"
#include "sim/kafka/octets.h"
#include "tests/kafka/rig.h"

namespace weir::test {
namespace {

/// A client's side of SCRAM-SHA-256, by RFC 5802.
class ScramClient {
 public:
  /// With `bare`, the tokens go without a request around them.
  ScramClient(KafkaCaller& caller, bool bare) : caller_(caller), bare_(bare) {
    EXPECT_EQ(ask(caller, request::sasl_handshake("SCRAM-SHA-256"), bare ? 0 : 1).status(),
              Status::none);
  }

  /// Whether the server has taken the proof, and has proved in turn that it knows the password.
  bool log_in(const std::string& escaped_user, const std::string& password) {
    const std::string first = fmt::format("n={},r=ours", escaped_user);
    const std::optional<std::string> challenge = exchange("n,," + first);
    if (!challenge) return false;
    EXPECT_TRUE(challenge->starts_with("r=ours"));
    const std::size_t salt_at = challenge->find(",s=");
    const std::size_t rounds_at = challenge->find(",i=");
    const std::string salted = stretch(
        password, from_base64(challenge->substr(salt_at + 3, rounds_at - salt_at - 3)).value(),
        std::stoi(challenge->substr(rounds_at + 3)));
    const std::string last = "c=biws," + challenge->substr(0, salt_at);
    const std::string transcript = fmt::format("{},{},{}", first, *challenge, last);
    const std::string key = hmac(salted, "Client Key");
    const std::optional<std::string> verdict =
        exchange(last + ",p=" + to_base64(masked(key, hmac(sha256(key), transcript))));
    if (!verdict) return false;
    EXPECT_EQ(*verdict, "v=" + to_base64(hmac(hmac(salted, "Server Key"), transcript)));
    return true;
  }

  std::optional<std::string> exchange(const std::string& token) {
    if (bare_) {
      caller_.send_bytes(sized(token));
      return caller_.receive_frame(kLongEnough);
    }
    const Value answer = ask(caller_, request::sasl_authenticate(token));
    if (answer.status() == Status::none) return answer["token"].text();
    EXPECT_EQ(answer.status(), Status::sasl_authentication_failed);
    return std::nullopt;
  }

 private:
  static std::string stretch(const std::string& password, const std::string& salt, int rounds) {
    EXPECT_GE(rounds, 4096);
    std::string salted(kSecretBytes, '\0');
    PKCS5_PBKDF2_HMAC(password.data(), static_cast<int>(password.size()),
                      reinterpret_cast<const unsigned char*>(salt.data()),
                      static_cast<int>(salt.size()), rounds, EVP_sha256(),
                      static_cast<int>(salted.size()),
                      reinterpret_cast<unsigned char*>(salted.data()));
    return salted;
  }

  KafkaCaller& caller_;
  bool bare_;
};

TEST_F(Kafka, ScramTakesOnlyTheRightPasswordWithOrWithoutRequestsAroundItsTokens) {
  run([this](Client& client) {
    secure(client);
    for (const bool bare : {false, true}) {
      KafkaCaller& right = dial();
      EXPECT_TRUE(ScramClient(right, bare).log_in("root", "r"));
      EXPECT_EQ(produce(right, pack({{"a"}})).status(), Status::none);
      KafkaCaller& wrong = dial();
      EXPECT_FALSE(ScramClient(wrong, bare).log_in("root", "wrong"));
      expect_closed(wrong);
    }
    EXPECT_FALSE(ScramClient(dial(), false).log_in("nobody", "r"));
  });
}

TEST_F(Kafka, AScramLoginThatIsMalformedOrHalfDoneGivesNoRights) {
  run([this](Client& client) {
    EXPECT_FALSE(ScramClient(dial(), false).exchange("n,,n=root,r=ours"));
    secure(client);
    for (const char* token : {"", "n,,n=root", "p=tls-unique,,n=root,r=a", "n,a=other,n=root,r=a"})
      EXPECT_FALSE(ScramClient(dial(), false).exchange(token)) << token;
    KafkaCaller& hasty = dial();
    EXPECT_TRUE(ScramClient(hasty, false).exchange("n,,n=root,r=ours"));
    hasty.send({Api::metadata});
    expect_closed(hasty);
  });
}

TEST_F(Kafka, AClientLogsInWithAGeneratedPassword) {
  run([this](Client& client) {
    const std::vector<GeneratedPassword> passwords = client.generate_passwords(2).value();
    const NewUser root{User{"root", "default", {{Right::admin, "*"}}}, passwords.front()};
    ASSERT_TRUE(client.add_users({root}));
    EXPECT_EQ(produce(log_in("root", passwords.front().text()), pack({{"a"}})).status(),
              Status::none);
    expect_closed(log_in("root", passwords.back().text(), Status::sasl_authentication_failed));
    // Its one round is fewer than SCRAM's clients accept, so it has no keys for SCRAM.
    EXPECT_FALSE(ScramClient(dial(), false).log_in("root", passwords.front().text()));
  });
}

}  // namespace
}  // namespace weir::test
