package com.example.quotes;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Serves quotes on a loopback port, which it prints, until standard input is closed. */
@SpringBootApplication
public class QuoteApplication {
    public static void main(String[] args) throws Exception {
        String[] settings = {"--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=warn"};
        try (ConfigurableApplicationContext context = SpringApplication.run(QuoteApplication.class, settings)) {
            System.out.println("port=" + context.getEnvironment().getProperty("local.server.port"));
            System.in.readAllBytes();
        }
        System.exit(0);
    }
}
