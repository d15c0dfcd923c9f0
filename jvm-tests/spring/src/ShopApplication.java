package com.example.shop;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** Serves orders on a loopback port, which it prints, until standard input is closed. */
@SpringBootApplication
public class ShopApplication {
    public static void main(String[] args) throws Exception {
        String[] settings = {"--server.address=127.0.0.1", "--server.port=0", "--logging.level.root=warn"};
        try (ConfigurableApplicationContext context = SpringApplication.run(ShopApplication.class, settings)) {
            System.out.println("port=" + context.getEnvironment().getProperty("local.server.port"));
            System.in.readAllBytes();
        }
    }
}
