catalog:
  files: [catalog.json]
serve:
  listen: localhost:8470
  otlp_http: "off"
  otlp_grpc: "off"

rights:
  assets:
    "urn:li:dataJob:(urn:li:dataFlow:(http,reviews,PROD),predict_api)":
      built_from: &partner ["urn:li:dataset:(urn:li:dataPlatform:postgres,reviews.partner_feed,PROD)"]
      http: {url: "http://localhost:8471/predict?text=great"}

    "urn:li:dataset:(urn:li:dataPlatform:file,exports/reviews.csv,PROD)":
      built_from: *partner
      files: {root: files, path: exports/reviews.csv}

    "urn:li:dataset:(urn:li:dataPlatform:postgres,reviews.normalized,PROD)":
      built_from: *partner
      jobs:
        rebuild:
          command: [psql, rights_example, -c, "CALL reviews.build_normalized('approved_feed')"]
          probe: {command: [psql, rights_example, -c, "CALL reviews.assert_approved('normalized')"]}

    "urn:li:mlFeature:(reviews,features)":
      built_from: *partner
      jobs:
        rebuild:
          command: [psql, rights_example, -c, "CALL reviews.build_features()"]
          probe: {command: [psql, rights_example, -c, "CALL reviews.assert_approved('features')"]}

    "urn:li:dataset:(urn:li:dataPlatform:postgres,reviews.search_index,PROD)":
      built_from: *partner
      postgres: {url: "postgres:///rights_example", table: reviews.search_index, where: "origin = 'partner_feed'"}
      jobs:
        rebuild:
          command: [psql, rights_example, -c, "CALL reviews.build_search_index()"]
          probe: {command: [psql, rights_example, -c, "CALL reviews.assert_approved('search_index')"]}

    "urn:li:mlModel:(urn:li:dataPlatform:mlflow,sentiment_model,PROD)":
      built_from: *partner
      jobs:
        retrain:
          command: [./reviews, train, "postgres:///rights_example", v2]
          probe: {command: [./reviews, cites, files/models/v2.json, approved_feed]}
        replace:
          command: [./reviews, promote, v2]
          probe: {command: [./reviews, cites, "http://localhost:8471/manifest", approved_feed]}
          undo:
            command: [./reviews, promote, v1]
            probe: {command: [./reviews, cites, "http://localhost:8471/manifest", partner_feed]}

    # These two are still allowed, and must go on working.
    "urn:li:dataset:(urn:li:dataPlatform:postgres,reviews.review_volume,PROD)":
      postgres: {url: "postgres:///rights_example", table: reviews.review_volume, roles: [rights_example_analyst]}
    "urn:li:mlModel:(urn:li:dataPlatform:mlflow,approved_model,PROD)":
      works: {url: "http://localhost:8471/approved/predict?text=sturdy"}
