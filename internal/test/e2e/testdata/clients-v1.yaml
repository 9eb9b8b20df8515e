# Every key of format version 1. Each static client's token is its name.
version: 1
anonymous:
  routes: [pool]
  datasets: [fast]
clients:
  - name: apps
    datasets: [tank/apps]
    user_properties: [comments, "org.example:*"]
    expires: 2999-12-31
    token_sha256: d56f6359d240f69e4164425b599d08869574fc013b9e5727951048914db12c5b
  - name: photos
    routes:
      - filesystem/listdir
    paths:
      - /mnt/tank/media/photos/
    token_sha256: 84A6DAE49CF0481203AA97872CC3301B73C406B8AC099EE36D2F849365CEC06B
  - name: expired
    expires: 2020-01-01T12:00:00+02:00
    token_sha256: fa64ea1e82e1206f828ab2a02917c7e92accb98e3b95881a1b4ad52b914b66e3
  - name: all
    token_sha256: "5ef5ef0364b6939c4ca61f34b393f7b368d1be8619647aaf83d5b395919ab629"
  - name: teams
    oidc:
      issuer: https://login.invalid/
      ca_file: ca.pem
      audience: kubeapps
      claim: groups
      pattern: "team-{team}"
    routes: [pool/dataset, filesystem/listdir]
    datasets: ["tank/{team}"]
    paths: ["/mnt/tank/{team}/films"]
    expires: 2999-12-31
