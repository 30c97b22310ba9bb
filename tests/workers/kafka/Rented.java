import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;
import javax.security.auth.callback.Callback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.*;
import org.apache.kafka.server.policy.*;

/** Imitates the limits of a rented Kafka. A topic's name starts with the service that it is on. */
public class Rented implements CreateTopicPolicy, AlterConfigPolicy {
    static final long HOUR = 3_600_000, MIB = 1 << 20;
    static final Set<String> SERVERLESS =
        Set.of("cleanup.policy", "max.message.bytes", "retention.bytes", "retention.ms");
    static final Set<String> EXPRESS_TOO =
        Set.of("delete.retention.ms", "min.compaction.lag.ms", "max.compaction.lag.ms");

    static boolean allows(String service, String key, String value) {
        return switch (service + " " + key) {
            case "confluent segment.bytes" -> Long.parseLong(value) >= 50 * MIB;
            case "confluent segment.ms" -> Long.parseLong(value) >= 4 * HOUR;
            case "confluent max.compaction.lag.ms" -> Long.parseLong(value) >= 6 * HOUR;
            case "express max.compaction.lag.ms" -> Long.parseLong(value) >= 7 * 24 * HOUR;
            case "small max.message.bytes" -> Long.parseLong(value) <= 1_000_000;
            case "tiny max.message.bytes" -> Long.parseLong(value) <= MIB / 4;
            default -> switch (service) {
                case "serverless" -> SERVERLESS.contains(key);
                case "express" -> SERVERLESS.contains(key) || EXPRESS_TOO.contains(key);
                default -> true;
            };
        };
    }

    static void check(String topic, Map<String, String> configs) {
        configs.forEach((key, value) -> {
            if (!allows(topic.split("-")[0], key, value))
                throw new PolicyViolationException(key + "=" + value + " is not allowed");
        });
    }

    public void validate(CreateTopicPolicy.RequestMetadata request) {
        check(request.topic(), request.configs());
    }

    public void validate(AlterConfigPolicy.RequestMetadata request) {
        String topic = request.resource().name();
        // Kafka asks this policy about new topics too, so only one topic's is fixed.
        if (topic.matches("fixed-.*changelog") && request.configs().containsKey("cleanup.policy"))
            throw new PolicyViolationException("cleanup.policy is fixed at creation");
        check(topic, request.configs());
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}

    /** Takes a token of MSK's form, with its access key as the user. It checks no signature. */
    public static class Iam implements AuthenticateCallbackHandler {
        static final Pattern SIGNED = Pattern.compile(
            "Action=kafka-cluster:Connect.*Credential=(\\w+)/\\d+/eu-north-1/kafka-cluster/"
            + ".*Date=(\\w+).*Expires=(\\d+).*Signature=\\p{XDigit}{64}");

        record Token(String value, String principalName, long lifetimeMs)
                implements OAuthBearerToken {
            public Set<String> scope() { return Set.of(); }

            public Long startTimeMs() { return null; }
        }

        public void handle(Callback[] callbacks) {
            if (!(callbacks[0] instanceof OAuthBearerValidatorCallback call)) return;
            String url = new String(Base64.getUrlDecoder().decode(call.tokenValue()));
            Matcher found = SIGNED.matcher(URLDecoder.decode(url, StandardCharsets.UTF_8));
            long expiresMs = found.find() ? 1000 * (seconds(found.group(2))
                + Long.parseLong(found.group(3))) : 0;
            if (expiresMs > System.currentTimeMillis())
                call.token(new Token(call.tokenValue(), found.group(1), expiresMs));
            else
                call.error("invalid_token", null, null);
        }

        static long seconds(String date) {
            var format = java.time.format.DateTimeFormatter.ofPattern("yyyyMMdd'T'HHmmssX");
            return java.time.OffsetDateTime.parse(date, format).toEpochSecond();
        }

        public void configure(Map<String, ?> all, String mechanism, List<AppConfigurationEntry> jaas) {}

        public void close() {}
    }
}
