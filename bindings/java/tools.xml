<?xml version="1.0" encoding="UTF-8"?>
<!-- What ./make compiles against, tests with and lints with. Neither the jar nor the AAR depends on any of it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.penlight</groupId>
  <artifactId>tools</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <!-- Android's own classes at API level 21, the oldest that is supported. -->
    <dependency>
      <groupId>org.robolectric</groupId>
      <artifactId>android-all</artifactId>
      <version>5.0.2_r3-robolectric-r0</version>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
    </dependency>
    <dependency>
      <groupId>org.mockito</groupId>
      <artifactId>mockito-core</artifactId>
      <version>5.20.0</version>
    </dependency>
    <dependency>
      <groupId>org.codehaus.mojo</groupId>
      <artifactId>animal-sniffer</artifactId>
      <version>1.24</version>
    </dependency>
    <dependency>
      <groupId>net.sf.androidscents.signature</groupId>
      <artifactId>android-api-level-21</artifactId>
      <version>5.0.1_r2</version>
      <type>signature</type>
    </dependency>
    <dependency>
      <groupId>com.guardsquare</groupId>
      <artifactId>proguard-base</artifactId>
      <version>7.6.1</version>
    </dependency>
    <dependency>
      <groupId>com.google.googlejavaformat</groupId>
      <artifactId>google-java-format</artifactId>
      <version>1.24.0</version>
    </dependency>
  </dependencies>
</project>
