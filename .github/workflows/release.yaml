# Pushing the tag vVERSION publishes binaries, the image and the chart, all with live AWS support.
# Each is signed by this workflow's identity, through GitHub's attestations, so there is no key to keep.
# Everything goes to the repository that this runs in, and to its packages on ghcr.io.
name: Release

on:
  push:
    tags:
      - v*

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Match the tag to the version
        id: names
        run: |
          version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "the tag is $GITHUB_REF_NAME, but Cargo.toml has the version $version" >&2
            exit 1
          fi
          printf '%s\n' "version=$version" "image=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"

  # The binary is taken from the image, so that each architecture compiles once.
  build:
    needs: names
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: x86_64}
          - {runner: ubuntu-24.04-arm, arch: aarch64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      TAG: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Build the image
        run: |
          docker build --file deploy/Dockerfile --tag "$TAG" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$TAG" --help
          docker build --file deploy/Dockerfile --target download --tag download .
          docker cp "$(docker create download):/source/target/release/spotwright" spotwright

      - name: Try the binary and pack it
        run: |
          ./spotwright plan deploy/examples/shop
          mkdir -p dist
          # The binary embeds these tables, so their credits and licences go with it.
          tar --create --gzip --file "dist/spotwright-linux-$ARCH.tar.gz" \
            spotwright LICENSE benchmarks-data/README.md benchmarks-data/tables

      - name: Push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$TAG"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: [names, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    env:
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true

      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"

      - name: Install Syft
        run: |
          tests/tools syft
          echo "$PWD/.tools/bin" >> "$GITHUB_PATH"

      # A Rust binary does not name its crates, so they come from the lock file.
      - name: List the crates
        run: |
          SYFT_CHECK_FOR_APP_UPDATE=false syft scan file:Cargo.lock --source-name spotwright \
            --source-version "$VERSION" --output spdx-json=dist/spotwright-crates.spdx.json

      - name: List each image's system packages
        run: |
          export SYFT_CHECK_FOR_APP_UPDATE=false
          syft scan "registry:$IMAGE:$VERSION-x86_64" --platform linux/amd64 \
            --output spdx-json=dist/spotwright-image-x86_64.spdx.json
          syft scan "registry:$IMAGE:$VERSION-aarch64" --platform linux/arm64 \
            --output spdx-json=dist/spotwright-image-aarch64.spdx.json

      - name: Pack the chart and sum the files
        run: |
          sed -i "0,/^  repository: \"\"$/s||  repository: $IMAGE|" deploy/helm/spotwright/values.yaml
          helm package deploy/helm/spotwright --destination dist
          cd dist
          sha256sum -- * > SHA256SUMS

      - name: Join the two images
        id: image
        run: |
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-"{x86_64,aarch64}
          digest=$(docker buildx imagetools inspect "$IMAGE:$VERSION" --format '{{json .Manifest}}' | jq --exit-status --raw-output .digest)
          echo "digest=$digest" >> "$GITHUB_OUTPUT"

      - name: Sign the image
        uses: actions/attest@v4
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
          create-storage-record: false

      - name: Attach the list of crates to the image
        uses: actions/attest@v4
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          sbom-path: dist/spotwright-crates.spdx.json
          push-to-registry: true
          create-storage-record: false

      - name: Sign the files
        id: files
        uses: actions/attest@v4
        with:
          subject-path: dist/*

      # Last, so that a failure to sign leaves no release.
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          BUNDLE: ${{ steps.files.outputs.bundle-path }}
        run: |
          cp "$BUNDLE" dist/spotwright.sigstore.json
          helm push "dist/spotwright-$VERSION.tgz" "oci://$IMAGE/charts"
          gh release create "v$VERSION" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
