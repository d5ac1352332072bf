# Example rules for Prometheus, which is assumed to scrape /metrics as the job `crawlme`.
groups:
  - name: crawlme
    rules:
      - alert: CrawlMeDown
        expr: up{job="crawlme"} == 0
        for: 2m
        annotations: { summary: The web server or the database does not answer. }
      - alert: CrawlMePartDown
        expr: crawlme_part_up{part!="queue"} == 0
        for: 2m
        annotations: { summary: "{{ $labels.part }} is down." }
      - alert: CrawlMeBooksWrong
        expr: crawlme_audit_breaches > 0
        annotations: { summary: Run `crawlme audit` to list the breaches. }
      - alert: CrawlMeAuditLate
        expr: time() - crawlme_audit_timestamp_seconds > 2 * 86400
        annotations: { summary: No audit has ended for two days. }
      - alert: CrawlMeQueueStuck
        expr: crawlme_part_up{part="queue"} == 0
        for: 2m
        annotations: { summary: "URLs are due, but none is being sent." }
      - alert: CrawlMeNowhereToGo
        expr: crawlme_queue_stranded_urls > 0
        for: 10m
        annotations: { summary: "URLs wait for a provider that is switched off, or for one to be set up." }
      - alert: CrawlMeDeliveriesHeld
        expr: crawlme_deliveries_held == 1
        for: 30m
        annotations: { summary: "Deliveries are held after a restore. Run `crawlme release_deliveries`." }
      - alert: CrawlMeQueueStalled
        expr: crawlme_queue_age_seconds > 1800
        for: 10m
        annotations: { summary: A URL has been due for over half an hour. }
      - alert: CrawlMeProviderFailing
        expr: >
          sum by (provider) (rate(crawlme_provider_outcomes_total{verdict=~"retry|unknown|credential_broken"}[15m]))
          / sum by (provider) (rate(crawlme_provider_outcomes_total[15m])) > 0.5
        for: 15m
        annotations: { summary: "Most calls to provider {{ $labels.provider }} fail." }
      - alert: CrawlMeManyRefunds
        expr: increase(crawlme_refunded_credits_total[1h]) > 10000
        annotations: { summary: "Over 10,000 credits were refunded in an hour." }
      - alert: CrawlMeServerErrors
        expr: >
          sum(rate(crawlme_request_seconds_count{status="500"}[5m]))
          / sum(rate(crawlme_request_seconds_count[5m])) > 0.01
        for: 5m
        annotations: { summary: Over 1% of requests fail. }
      - alert: CrawlMeSlow
        expr: >
          histogram_quantile(0.99,
          sum by (le) (rate(crawlme_request_seconds_bucket{route="/api/v2/submissions"}[5m]))) > 1
        for: 10m
        annotations: { summary: One submit or list in a hundred takes over a second. }
      - alert: CrawlMeNeedsAnAdmin
        expr: crawlme_open_alerts > 0
        for: 1h
        annotations: { summary: The admin shows an open alert. }
